import { spawn } from 'node:child_process';
import { nanoid } from 'nanoid';
import { MycoError } from '../core/errors.ts';
import { linkOver } from '../core/ndjson.ts';
import { client, serve, type Call } from '../core/rpc.ts';
import { HOST_PROTOCOL_VERSION, hostContract, hostNoticeContract, type Host } from './protocol.ts';
import { terminate } from './termination.ts';

const HANDSHAKE_MS = 30_000;
const SHUTDOWN_MS = 3000;

export interface LocalHostOptions {
  /** The file of the host program. */
  program: string;
  env: NodeJS.ProcessEnv;
  log: (message: string) => void;
}

interface Connection {
  call: Call;
  end(): Promise<void>;
}

/** The host program as a child process. If it dies, its calls fail, its processes end, and the next call starts another. */
export class LocalHost {
  readonly api: Host = client(hostContract, (method, params, signal) => this.#connect().call(method, params, signal));
  readonly #options: LocalHostOptions;
  readonly #connections = new Set<Connection>();
  #current: Connection | undefined;
  #closed = false;

  constructor(options: LocalHostOptions) {
    this.#options = options;
  }

  /** Starts the process ahead of its first call, so that the wait overlaps with something else. */
  warm(): void {
    this.#connect();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#connections].map((connection) => connection.end()));
  }

  #connect(): Connection {
    if (this.#closed) throw new MycoError('HostUnavailable', 'The session has ended.');
    this.#current ??= connect(this.#options, () => (this.#current = undefined));
    this.#connections.add(this.#current);
    return this.#current;
  }
}

function connect({ program, env, log }: LocalHostOptions, onLost: () => void): Connection {
  // In a group of its own, the host is spared the terminal's Ctrl-C, and can still save work while myco stops.
  const child = spawn(process.execPath, [program], { env, cwd: '/', detached: true });
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
  child.stderr.on('data', (chunk: Buffer) => log(chunk.toString()));

  const groups = new Set<number>();
  const notices = serve(hostNoticeContract, {
    async group({ id, running }) {
      if (running) groups.add(id);
      else groups.delete(id);
    },
  });
  const { peer, ended } = linkOver(child.stdout, child.stdin, notices);

  const tag = nanoid();
  const refused = new Promise<string>((resolve) => {
    const timer = setTimeout(resolve, HANDSHAKE_MS, 'it did not answer the handshake');
    void peer
      .call('hello', { version: HOST_PROTOCOL_VERSION, tag })
      .catch((error: MycoError) => resolve(error.message))
      .finally(() => clearTimeout(timer));
  });

  const cleanedUp = Promise.race([ended, refused]).then(async (reason) => {
    onLost();
    log(`The host ended: ${reason}`);
    child.kill('SIGKILL');
    await Promise.all([exited, terminate(groups, tag)]);
    peer.close(new MycoError('HostUnavailable', `The local host stopped: ${reason}.`));
  });

  return {
    call: peer.call,
    async end() {
      child.stdin.end();
      const timer = setTimeout(() => child.kill('SIGKILL'), SHUTDOWN_MS);
      await cleanedUp;
      clearTimeout(timer);
    },
  };
}
