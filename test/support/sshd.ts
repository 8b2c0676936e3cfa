import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freePort } from './ports.ts';
import { processesWith } from './process-table.ts';
import { Relay } from './relay.ts';

export const SSHD = '/usr/sbin/sshd';

export function makeKey(file: string, type = 'ed25519', passphrase = ''): string {
  for (const old of [file, `${file}.pub`]) rmSync(old, { force: true });
  execFileSync('ssh-keygen', ['-q', '-t', type, '-N', passphrase, '-C', '', '-f', file]);
  return file;
}

/** A real OpenSSH server on loopback, with throwaway keys and a home folder of its own, behind a relay. */
export class Sshd {
  readonly home: string;
  readonly userKey: string;
  readonly hostKey: string;
  readonly knownHosts: string;
  relay!: Relay;
  /** Everything that the server has logged. */
  log = '';
  #port = 0;
  #process: ChildProcess | undefined;

  private constructor(
    readonly folder: string,
    private readonly env: Record<string, string>,
  ) {
    this.home = join(folder, 'home');
    mkdirSync(this.home, { recursive: true });
    this.userKey = makeKey(join(folder, 'user-key'));
    this.hostKey = makeKey(join(folder, 'host-key'));
    this.knownHosts = join(folder, 'known_hosts');
    this.authorize(this.userKey);
  }

  /** Starts a server, whose commands get the variables in `env`. */
  static async start(folder: string, env: Record<string, string> = {}): Promise<Sshd> {
    const sshd = new Sshd(folder, env);
    // Another process may take a port between its being found free and being used.
    for (let tries = 1; !sshd.#process; tries++) {
      sshd.#port = await freePort();
      await sshd.listen().catch((error: unknown) => (tries < 5 ? undefined : Promise.reject(error)));
    }
    sshd.relay = await Relay.to(sshd.#port);
    writeFileSync(sshd.knownHosts, sshd.knownHostsLine());
    return sshd;
  }

  authorize(key: string): void {
    writeFileSync(join(this.folder, 'authorized_keys'), readFileSync(`${key}.pub`));
  }

  knownHostsLine(name = `[127.0.0.1]:${this.relay.port}`): string {
    return `${name} ${readFileSync(`${this.hostKey}.pub`, 'utf8')}`;
  }

  /** The `Host` block of an SSH config that leads to this server. */
  entry(alias: string, ...more: string[]): string {
    const lines = [
      ...more,
      'HostName 127.0.0.1',
      `Port ${this.relay.port}`,
      `IdentityFile "${this.userKey}"`,
      `UserKnownHostsFile "${this.knownHosts}"`,
      'GlobalKnownHostsFile none',
    ];
    return `Host ${alias}\n${lines.map((line) => `  ${line}\n`).join('')}`;
  }

  async listen(): Promise<void> {
    const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
    const env = Object.entries({ HOME: this.home, PATH, GIT_CONFIG_NOSYSTEM: '1', ...this.env });
    const config = join(this.folder, 'sshd_config');
    writeFileSync(
      config,
      `ListenAddress 127.0.0.1:${this.#port}\nHostKey "${this.hostKey}"\nAuthorizedKeysFile "${this.folder}/authorized_keys"
      PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no
      SetEnv ${env.map(([name, value]) => `"${name}=${value}"`).join(' ')}\n`,
    );
    if (process.getuid?.() === 0) mkdirSync('/run/sshd', { recursive: true });
    const child = spawn(SSHD, ['-D', '-e', '-f', config], { stdio: ['ignore', 'ignore', 'pipe'] });
    await new Promise((resolve, reject) => {
      child.stderr.setEncoding('utf8').on('data', (text: string) => {
        this.log += text;
        if (text.includes('Server listening')) resolve(text);
      });
      child.once('close', () => reject(new Error(`sshd ended: ${this.log}`)));
    });
    this.#process = child;
  }

  /** Ends the server and its connections, but not what they have left running. */
  async stop(): Promise<void> {
    const child = this.#process;
    this.#process = undefined;
    this.relay.cut();
    if (child?.kill()) await once(child, 'exit');
  }

  /** The living processes that were started through the server. */
  processes() {
    return processesWith('HOME', this.home);
  }

  /** Ends the server and every process started through it, as when its machine loses power. */
  async die(): Promise<void> {
    await this.stop();
    for (const { pid } of this.processes()) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // The process has ended by itself.
      }
    }
  }

  async close(): Promise<void> {
    await this.die();
    this.relay.close();
  }
}
