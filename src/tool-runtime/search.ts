import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { asCallError, MycoError, type ErrorCode } from '../core/errors.ts';
import { LOCAL } from '../hosts/host.ts';
import { SearchEngine, type Searcher } from '../search/engine.ts';
import { findingsText } from '../search/findings.ts';
import { scriptArgv, pathWithRipgrep, SEARCH_SECONDS, tookTooLong, type Shell } from '../search/live/shell.ts';
import { throttleProgress, progressText } from '../search/progress.ts';
import type { ExecEnvironment } from './environments.ts';
import type { Answer, SearchRequest } from '../tools/host-tool-contract.ts';

/** How long a search waits for embedding. After that, the agent is answered from what has been embedded so far. */
const EMBEDDING_WAIT_MS = 30_000;
/** Progress is shown only for at least this many bytes or passages, since less is over quickly. */
const LEAST_FOR_PROGRESS = 200;
/** Errors that the agent can act on, or pass on to the user. */
const EXPECTED: ErrorCode[] = [
  'UsageInvalid',
  'ConfigInvalid',
  'PermissionDenied',
  'LimitReached',
  'ToolExecutionFailed',
];

export interface SearchesDeps {
  config: Config;
  locations: Locations;
  /** Path of the built search program. */
  program: string;
  say: (level: 'info' | 'warning', message: string) => void;
  /** The files and folders of skills, instructions and memory, which are always indexed. Some may not exist yet. */
  knowledge: () => Promise<string[]>;
}

/** Answers the `search` tool for every agent of a session. */
export class Searches {
  readonly #engine: SearchEngine;

  constructor(private readonly deps: SearchesDeps) {
    const onProgress = throttleProgress(4, (progress) => {
      if (progress.stage !== 'index' && progress.total >= LEAST_FOR_PROGRESS) deps.say('info', progressText(progress));
    });
    this.#engine = new SearchEngine({ ...deps, onProgress });
  }

  async answer(environment: ExecEnvironment, request: SearchRequest, signal?: AbortSignal): Promise<Answer> {
    try {
      refuseIfNotServed(environment, request);
      return { words: await this.#run(await this.#searcherAt(environment, signal), request), isError: false };
    } catch (thrown) {
      const error = asCallError(thrown);
      if (!EXPECTED.includes(error.code)) throw error;
      return { words: `${error.message}\n${error.hint}`, isError: true };
    }
  }

  close(): Promise<void> {
    return this.#engine.close();
  }

  async #run(searcher: Searcher, request: SearchRequest): Promise<string> {
    const engine = this.#engine;
    switch (request.index) {
      case undefined:
        return findingsText(
          await engine.search(searcher, { ...request, ignoreCase: request.ignore_case }),
          request.outputBytes,
        );
      case 'add': {
        const { folder, files } = await engine.register(searcher, request.path);
        return `${folder} is registered. Files indexed: ${files}.`;
      }
      case 'drop':
        return `Dropped ${(await engine.drop(searcher, request.path)).join(', ')}.`;
      case 'list': {
        const hits = engine.folders(searcher).map((path) => ({ path }));
        const notes = ['Skills, instructions and memory are always indexed.'];
        return findingsText({ hits, notes }, request.outputBytes);
      }
    }
  }

  async #searcherAt({ host, api, folder, isConfined }: ExecEnvironment, signal?: AbortSignal): Promise<Searcher> {
    const env = host.name === LOCAL ? { PATH: await pathWithRipgrep(this.deps.config.toolEnv) } : undefined;
    const shell: Shell = async (script) => {
      const { cwd, stdin } = script;
      const argv = scriptArgv(script);
      const ended = await api.exec({ argv, cwd, stdin, env, timeoutSeconds: SEARCH_SECONDS }, signal);
      if (ended.ending === 'cancelled') throw new MycoError('Cancelled', 'The search was cancelled.');
      if (ended.ending === 'timeout') throw tookTooLong();
      return ended;
    };
    const { userHome } = await host.layout();
    const registerHint = '`index: "add"` and its `path`';
    return { folder, userHome, shell, isConfined, registerHint, maxWaitMs: EMBEDDING_WAIT_MS, signal };
  }
}

function refuseIfNotServed({ host }: ExecEnvironment, { mode, index }: SearchRequest): void {
  if (host.name === LOCAL || !(index || mode === 'indexed' || mode === 'semantic')) return;
  throw new MycoError('UsageInvalid', `${host.name} is a remote host, and has no indexed or semantic search.`, {
    hint: 'Use the text, files or symbols mode there.',
  });
}
