import { spawn } from 'node:child_process';
import { endOf } from '../core/cuts.ts';
import { MycoError } from '../core/errors.ts';
import { createFrameLink } from '../core/ndjson.ts';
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

interface RunningProcess {
  call: Call;
  stop(): Promise<void>;
}

class ProcessStopped extends MycoError {}

/** The search program as a child process. The first call starts it, and it exits when its stdin closes. */
export class SearchProcess {
  /** Calls the program. Every call is safe to repeat, so a call is tried once more if the process dies during it. */
  readonly api: SearchApi = client(searchContract, (...call) =>
    this.#call(...call).catch((error: unknown) => {
      if (error instanceof ProcessStopped) return this.#call(...call);
      throw error;
    }),
  );
  #running: RunningProcess | undefined;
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

  #start(): RunningProcess {
    const { program, env, setup, onProgress } = this.options;
    // Its own process group keeps the child from getting the Ctrl-C that only interrupts a chat turn.
    const child = spawn(process.execPath, [program, JSON.stringify(setup)], { env, cwd: '/', detached: true });
    let stderrTail = '';
    child.stderr
      .setEncoding('utf8')
      .on('data', (words: string) => (stderrTail = endOf(stderrTail + words, STDERR_KEPT)));
    const exited = new Promise<string>((resolve) => {
      child.once('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
      child.once('error', (error) => resolve(error.message));
    });
    const notices = serve(searchNoticeContract, { progress: async (progress) => onProgress(progress) });
    const { peer, ended } = createFrameLink(child.stdout, child.stdin, notices);
    const gone = Promise.race([ended, exited]).then(async () => {
      this.#running = undefined;
      child.kill('SIGKILL');
      const message = `The search process stopped (${await exited}). ${stderrTail}`.trim();
      const hint = 'If it ran out of memory, register smaller folders, or add to `search.ignore`.';
      peer.close(new ProcessStopped('ToolExecutionFailed', message, { hint }));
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
