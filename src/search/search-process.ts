import { spawn } from 'node:child_process';
import { MycoError } from '../core/errors.ts';
import { linkOver } from '../core/ndjson.ts';
import { client, serve, type Call } from '../core/rpc.ts';
import {
  searchContract,
  searchNoticeContract,
  type ReportProgress,
  type SearchApi,
  type SearchSetup,
} from './protocol.ts';

const STDERR_KEPT = 400;

export interface SearchProcessOptions {
  program: string;
  env: NodeJS.ProcessEnv;
  setup: SearchSetup;
  onProgress: ReportProgress;
}

interface Incarnation {
  call: Call;
  stop(): Promise<void>;
}

class Stopped extends MycoError {}

/** The search program as a child process. A call starts it if it is not running, and it ends when its stdin closes. */
export class SearchProcess {
  /** Every call is safe to repeat, so one that the process dies under gets a second try. */
  readonly api: SearchApi = client(searchContract, (...call) =>
    this.#call(...call).catch((error: unknown) => {
      if (error instanceof Stopped) return this.#call(...call);
      throw error;
    }),
  );
  #running: Incarnation | undefined;
  #isClosed = false;

  constructor(private readonly options: SearchProcessOptions) {}

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#running?.stop();
  }

  readonly #call: Call = async (...call) => {
    if (this.#isClosed) throw new MycoError('Cancelled', 'The session has ended.');
    return (this.#running ??= this.#start()).call(...call);
  };

  #start(): Incarnation {
    const { program, env, setup, onProgress } = this.options;
    // In a group of its own, it is spared a Ctrl-C that only interrupts a turn.
    const child = spawn(process.execPath, [program, JSON.stringify(setup)], { env, cwd: '/', detached: true });
    let printed = '';
    child.stderr.on('data', (chunk: Buffer) => (printed = (printed + chunk.toString()).slice(-STDERR_KEPT)));
    const exited = new Promise<string>((resolve) =>
      child
        .once('exit', (code, signal) => resolve(signal ?? `exit code ${code}`))
        .once('error', (e) => resolve(e.message)),
    );
    const notices = serve(searchNoticeContract, { progress: async (progress) => onProgress(progress) });
    const { peer, ended } = linkOver(child.stdout, child.stdin, notices);
    const gone = Promise.race([ended, exited]).then(async () => {
      this.#running = undefined;
      child.kill('SIGKILL');
      const message = `The search process stopped (${await exited}). ${printed}`.trim();
      const hint = 'If it ran out of memory, register smaller folders, or add to `search.ignore`.';
      peer.close(new Stopped('ToolExecutionFailed', message, { hint }));
    });
    return {
      call: peer.call,
      stop() {
        child.kill('SIGKILL');
        return gone;
      },
    };
  }
}
