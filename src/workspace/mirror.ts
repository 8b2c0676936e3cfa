import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { MycoError } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { Machine } from '../hosts/machine.ts';
import type { Blueprint } from './blueprint.ts';
import { Git } from './git.ts';
import { presentIn, ship, type Depot } from './shipping.ts';

/**
 * The project's history on a machine that does not have the project, for the worktrees there to borrow from. It is kept between
 * sessions, so that each commit travels once.
 */
export class Mirror {
  readonly #turns = new Serial();
  readonly #held = new Set<string>();

  private constructor(
    private readonly own: Depot,
    private readonly source: Depot & { outbox: string },
    private readonly label: string,
    private readonly blueprint: Blueprint,
  ) {}

  /** `scratch` tells this workspace from all others. */
  static async open(
    machine: Machine,
    source: Depot & { outbox: string },
    blueprint: Blueprint,
    scratch: string,
  ): Promise<Mirror> {
    const { host, name } = machine;
    const { mirror: folder } = await machine.layout();
    if ((await source.git.list(['ls-files', '-z', '--', ':(attr:filter=lfs)'])).length > 0) {
      const hint = 'Run the tasks of this repository on this machine.';
      throw new MycoError('RepositoryUnfit', `The content of Git LFS files cannot travel to ${name} and back.`, {
        hint,
      });
    }
    const init = ['init', '--quiet', '--bare', '--template=', `--object-format=${blueprint.objectFormat}`, folder];
    const git = new Git(host, folder, { GIT_DIR: folder });
    await new Git(host, '/').run(init).catch(async (error: MycoError) => {
      if (error.code === 'ToolExecutionFailed')
        throw new MycoError('RepositoryUnfit', `${name}: ${error.message}`, { hint: 'Install git there.' });
      // Another workspace may have been making it at the same moment.
      if (error.code !== 'GitFailed' || !(await git.succeeds(['rev-parse', '--git-dir']))) throw error;
    });
    const label = createHash('sha256').update(scratch).digest('hex').slice(0, 16);
    return new Mirror({ machine, git }, source, label, blueprint);
  }

  get objects(): string {
    return posix.join(this.own.git.folder, 'objects');
  }

  fetch(commit: string): Promise<void> {
    return this.#turns.run(async () => {
      if (this.#held.has(commit)) return;
      const { own, source, label } = this;
      const { host, folder } = own.git;
      const { shallow = '' } = this.blueprint.files;
      const shallowFile = { path: posix.join(folder, 'shallow') };
      const isFirst = this.#held.size === 0;
      const named = isFirst ? [...new Set(this.blueprint.refs.values())] : [];
      // A shallow clone that has been deepened has history behind the commits that the mirror holds.
      const hasOtherDepth = isFirst && ((await host.readFile(shallowFile)) ?? '') !== shallow;
      const wanted = [...new Set([commit, ...named])];
      if (hasOtherDepth || (await presentIn(own.git, wanted)).length < wanted.length) {
        const tips = hasOtherDepth ? '' : await own.git.run(['for-each-ref', '--format=%(objectname)']);
        const except = await presentIn(source.git, tips.split('\n').filter(Boolean));
        await ship(source, own, { commit, except, also: named, label, outbox: source.outbox });
        if (hasOtherDepth)
          await (shallow ? host.writeFile({ ...shallowFile, text: shallow }) : host.remove(shallowFile));
        const refs = [[label, commit], ...named.map((id) => [id, id])];
        await own.git.attempt(['update-ref', '--stdin'], {
          stdin: refs.map(([ref, id]) => `update refs/held/${ref} ${id}\n`).join(''),
        });
      }
      this.#held.add(commit);
    });
  }
}
