import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './ports.ts';

/** Temporal's own development server, on loopback, with its database in a file. */
export class TemporalServer {
  #process: ChildProcess | undefined;

  private constructor(
    private readonly folder: string,
    private readonly port: number,
    private readonly settings: Record<string, number>,
  ) {}

  static async start(folder: string, settings: Record<string, number> = {}): Promise<TemporalServer> {
    mkdirSync(folder, { recursive: true });
    const server = new TemporalServer(folder, await freePort(), settings);
    await server.boot();
    return server;
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  async boot(): Promise<void> {
    const settings = Object.entries(this.settings).flatMap(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${value}`,
    ]);
    const where = ['--ip', '127.0.0.1', '--port', String(this.port), '--db-filename', join(this.folder, 'temporal.db')];
    const server = spawn(
      'temporal',
      ['server', 'start-dev', '--headless', '--log-level', 'error', ...where, ...settings],
      {
        env: this.#env,
        stdio: ['ignore', 'ignore', 'pipe'],
      },
    );
    this.#process = server;
    let printed = '';
    server.stderr.on('data', (chunk: Buffer) => (printed = `${printed}${chunk.toString()}`.slice(-2000)));
    while (!(await this.#isReady())) {
      if (server.exitCode !== null) throw new Error(`Temporal has not started: ${printed}`);
      await sleep(200);
    }
  }

  async kill(): Promise<void> {
    if (this.#process?.kill('SIGKILL')) await once(this.#process, 'exit');
  }

  /** Runs Temporal's own CLI against this server, and resolves with the JSON that it prints. */
  async run(...args: string[]): Promise<string> {
    const options = { env: this.#env, maxBuffer: Infinity };
    return (await promisify(execFile)('temporal', [...args, '--address', this.address, '--output', 'json'], options))
      .stdout;
  }

  /** The history of each execution of a workflow, oldest first. */
  async histories(workflow: string): Promise<string[]> {
    const histories: string[] = [];
    for (let run: string | undefined = ''; run !== undefined;) {
      const history: string = await this.run(
        'workflow',
        'show',
        '--workflow-id',
        workflow,
        ...(run ? ['--run-id', run] : []),
      );
      histories.unshift(history);
      run = /"continuedExecutionRunId":\s*"([^"]+)"/.exec(history)?.[1];
    }
    return histories;
  }

  /** The port is tried first, since each run of the CLI takes much CPU. */
  async #isReady(): Promise<boolean> {
    const socket = connect(this.port, '127.0.0.1');
    // The socket is closed at once, since a server that is starting may reset it.
    const connected = once(socket, 'connect').finally(() => socket.destroy());
    const asked = connected.then(() => this.run('task-queue', 'describe', '--task-queue', 'myco'));
    return asked.then(Boolean, () => false);
  }

  get #env(): NodeJS.ProcessEnv {
    return { PATH: process.env.PATH, HOME: this.folder };
  }
}
