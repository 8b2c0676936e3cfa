/*
 * A confined agent's edit is made by an editor: a child host program that stays inside the agent's sandbox. Checking paths outside
 * the sandbox would need a second set of rules, and a link could be swapped in after the check.
 */
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import { endOf } from '../../core/cuts.ts';
import { asCallError, orElse, toolFailure } from '../../core/errors.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { isUnder } from '../../core/paths.ts';
import { client, serve, type Api } from '../../core/rpc.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import { editorContract, pathsOfPatch, type Confinement, type HostApi } from '../protocol.ts';
import { TEMPORARY } from '../sandbox/temp-folders.ts';
import { KeptProcess, KeptProcesses, type KeptSpec } from './kept-processes.ts';
import { realPath } from './paths.ts';
import type { Processes } from './processes.ts';

const TIMEOUT_SECONDS = 120;
const MOST_IDLE_EDITORS = 32;
const STDERR_CHARS = 2000;

type Request = Parameters<HostApi['edit']>[0];
type Answer = ReturnType<HostApi['edit']>;

export class ConfinedEditors {
  readonly #editors = new KeptProcesses<Editor>(MOST_IDLE_EDITORS);
  /**
   * The latest call to each editor, and the latest change to each file, which the next call waits for. Otherwise that call
   * would start a second editor, or two changes could both pass the stamp check and overwrite each other.
   */
  readonly #latest = new Map<string, Promise<unknown>>();

  constructor(
    private readonly processes: Processes,
    private readonly program: string,
  ) {}

  edit(request: Request, confinement: Confinement): Answer {
    const paths = request.edit.command === 'patch' ? request.edit.files.flatMap(pathsOfPatch) : [request.path];
    const spec = this.#editorFor(paths, confinement);
    const identity = JSON.stringify(spec.confinement);
    const open = (): Editor => new Editor(this.processes, spec);
    const askedAt = performance.now();
    const earlier = [identity, ...paths].flatMap((key) => this.#latest.get(key) ?? []);
    const turn = Promise.allSettled(earlier).then(() =>
      this.#editors.use(identity, open, (editor) => editor.edit(request), askedAt),
    );
    const held = request.edit.command === 'view' ? [identity] : [identity, ...paths];
    for (const key of held) this.#latest.set(key, turn);
    return turn.finally(() => {
      for (const key of held) if (this.#latest.get(key) === turn) this.#latest.delete(key);
    });
  }

  /**
   * How to start the editor for `paths`. The sandboxes of agents in one folder differ only in their temporary folders, so
   * those agents share one editor for all other paths.
   */
  #editorFor(paths: string[], confinement: Confinement): KeptSpec {
    const { temp, visible } = confinement;
    const places = paths.flatMap((path) => [path, orElse(path, () => realPath(path))]);
    const needsTemp = places.some((path) => touchesTemp(path, confinement));
    return {
      argv: [process.execPath, this.program, 'edit'],
      cwd: '/',
      env: { NODE_OPTIONS: '' },
      confinement: {
        ...confinement,
        temp: needsTemp ? temp : join(dirname(temp), 'editors'),
        allowedHosts: undefined,
        visible: [...visible, this.program],
      },
    };
  }
}

/** Whether a path is in or above an agent's temporary folder. A wrong answer is safe: no editor has more rights than the agent. */
function touchesTemp(path: string, { temp, writable, guarded, visible }: Confinement): boolean {
  const around = [...writable, ...guarded, ...visible].filter((folder) => isUnder(path, folder));
  const isCovered = (root: string): boolean => around.some((folder) => folder !== root && isUnder(folder, root));
  return [temp, ...TEMPORARY].some((root) => isUnder(root, path) || (isUnder(path, root) && !isCovered(root)));
}

class Editor extends KeptProcess {
  readonly #stdout = new PassThrough();
  #stderr = '';
  readonly #api: Api<typeof editorContract>;

  constructor(processes: Processes, spec: KeptSpec) {
    super(processes, spec);
    const { peer } = createFrameLink(this.#stdout, this.input, serve({}, {}));
    this.#api = client(editorContract, peer.call);
    const fail = (cause: string): void => peer.close(toolFailure(`The edit failed in its sandbox: ${cause}`));
    this.ended.then(
      ({ ending }) => fail(ending === 'exited' ? this.#stderr.trim() : 'it did not answer.'),
      (error: unknown) => peer.close(asCallError(error)),
    );
  }

  edit(request: Request): Answer {
    const timer = new WakingTimer(TIMEOUT_SECONDS * 1000, () => this.stop.abort());
    return this.#api.edit({ ...request, confinement: undefined }).finally(() => timer.clear());
  }

  protected onStdout(chunk: Buffer): void {
    this.#stdout.write(chunk);
  }

  protected onStderr(chunk: Buffer): void {
    this.#stderr = endOf(this.#stderr + chunk.toString(), STDERR_CHARS);
  }
}
