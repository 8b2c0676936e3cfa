import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import ssh2, { type Client, type ClientErrorExtensions, type ServerHostKeyAlgorithm } from 'ssh2';
import { onAbort } from '../../core/abort.ts';
import { HostRefusal, spawnStream, type RemoteShell } from '../remote/transport.ts';
import type { SshConfig, SshTarget } from './config.ts';
import { identitiesFor } from './identities.ts';
import { KnownHost } from './known-hosts.ts';

const MOST_JUMPS = 8;

const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
];

interface LoginOptions {
  config: SshConfig;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

/** Logs in as OpenSSH would, and opens the one channel that all calls share. */
export async function sshShell(destination: string, options: LoginOptions): Promise<RemoteShell> {
  const client = await logIn(await options.config.resolve(destination), options, 0);
  return new Promise((resolve, reject) => {
    client.exec('sh', (error, stream) => (error ? reject(error) : resolve({ stream, stderr: stream.stderr })));
  });
}

async function logIn(target: SshTarget, options: LoginOptions, depth: number): Promise<Client> {
  const { user, hostname, destination } = target;
  const configFlag = options.config.file ? `-F '${options.config.file}' ` : '';
  const ssh = `ssh ${configFlag}${destination.replace(/^(?!ssh:)(?=.*:\d+$)/, 'ssh://')}`;
  const known = new KnownHost(target, ssh);
  const { methods, locked } = identitiesFor(target);
  const isKnown = (algorithm: string): number =>
    Number(known.keyTypes.includes(algorithm.replace(/^rsa-.*/, 'ssh-rsa')));
  const { stream, lastError } = await openStream(target, options, depth);

  const client = new ssh2.Client();
  onAbort(options.signal, () => client.destroy());
  return new Promise((resolve, reject) => {
    const closed = (): Error => new Error(lastError?.() || `${hostname} closed the connection`);
    client.on('ready', () => resolve(client)).on('close', () => reject(closed()));
    client.on('error', (error: Error & ClientErrorExtensions) => {
      // An ssh-agent that cannot be reached is passed over, as OpenSSH does.
      if (error.level === 'agent') return;
      const isRefused = error.level === 'client-authentication' || /authentication failures/i.test(error.message);
      if (!isRefused) return reject(lastError?.() ? closed() : error);
      const hint = locked[0]
        ? `myco cannot ask for a passphrase. Run \`ssh-add ${locked[0]}\`.`
        : `Check that \`${ssh}\` logs in with a key, and asks for nothing.`;
      reject(new HostRefusal(`${hostname} accepts none of your keys for the user ${user}`, hint));
    });
    client.connect({
      sock: stream,
      username: user,
      authHandler: methods,
      readyTimeout: 0,
      algorithms: { serverHostKey: ALGORITHMS.toSorted((a, b) => isKnown(b) - isKnown(a)) },
      // The verifier must be synchronous: ssh2 treats a promise as acceptance.
      hostVerifier(key: Buffer): boolean {
        const refusal = known.refusalOf(key);
        if (refusal) reject(refusal);
        return !refusal;
      },
    });
  });
}

/** A stream to the target's SSH port: through a jump host, through a command, or straight there. */
async function openStream(
  target: SshTarget,
  options: LoginOptions,
  depth: number,
): Promise<{ stream: Duplex; lastError?: () => string }> {
  const { hostname, port, jumps, proxyCommand, destination } = target;
  options.signal.throwIfAborted();
  const lastJump = jumps.at(-1);
  if (lastJump !== undefined) {
    if (depth === MOST_JUMPS)
      throw new HostRefusal(`the jump hosts of ${destination} go round in a circle`, 'Correct `ProxyJump`.');
    const jump = await options.config.resolve(lastJump);
    const client = await logIn(jumps.length > 1 ? { ...jump, jumps: jumps.slice(0, -1) } : jump, options, depth + 1);
    return new Promise((resolve, reject) => {
      client.forwardOut('127.0.0.1', 0, hostname, port, (error, stream) => {
        if (error) reject(new Error(`${lastJump} cannot reach ${hostname}:${port}: ${error.message}`));
        else resolve({ stream });
      });
    });
  }
  if (proxyCommand !== undefined) {
    const { stream, stderr } = await spawnStream(['sh', '-c', `exec ${proxyCommand}`], options.env, options.signal);
    let lastError = '';
    stderr.setEncoding('utf8').on('data', (words: string) => (lastError = words.trim().split('\n').at(-1) ?? ''));
    return { stream, lastError: () => lastError };
  }
  const socket = connect({ host: hostname, port, noDelay: true }).on('error', () => undefined);
  onAbort(options.signal, () => socket.destroy());
  await once(socket, 'connect', { signal: options.signal }).catch((error: unknown) => {
    // For a name with several addresses, the AggregateError has no message of its own.
    throw error instanceof AggregateError ? error.errors[0] : error;
  });
  return { stream: socket };
}
