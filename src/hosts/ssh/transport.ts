import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import ssh2, { type Client, type ClientErrorExtensions, type ServerHostKeyAlgorithm } from 'ssh2';
import { onAbort } from '../../core/abort.ts';
import { Refusal, streamOf, type RemoteShell } from '../remote/transport.ts';
import type { SshConfig, Target } from './config.ts';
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

interface Dial {
  config: SshConfig;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

/** Logs in as OpenSSH would, and opens the one channel that all calls share. */
export async function sshShell(destination: string, dial: Dial): Promise<RemoteShell> {
  const client = await logIn(await dial.config.resolve(destination), dial, 0);
  return new Promise((resolve, reject) => {
    client.exec('sh', (error, channel) =>
      error ? reject(error) : resolve({ stream: channel, stderr: channel.stderr }),
    );
  });
}

async function logIn(target: Target, dial: Dial, depth: number): Promise<Client> {
  const { user, hostname, destination } = target;
  const ssh = [
    'ssh',
    ...(dial.config.file ? ['-F', `'${dial.config.file}'`] : []),
    destination.replace(/^(?!ssh:)(?=.*:\d+$)/, 'ssh://'),
  ].join(' ');
  const known = new KnownHost(target, ssh);
  const { methods, locked } = identitiesFor(target);
  const isKnown = (algorithm: string): number =>
    Number(known.keyTypes.includes(algorithm.replace(/^rsa-.*/, 'ssh-rsa')));
  const { stream: sock, lastWords } = await wireTo(target, dial, depth);

  const client = new ssh2.Client();
  onAbort(dial.signal, () => client.destroy());
  return new Promise((resolve, reject) => {
    const closed = (): Error => new Error(lastWords?.() || `${hostname} closed the connection`);
    client.on('ready', () => resolve(client)).on('close', () => reject(closed()));
    client.on('error', (error: Error & ClientErrorExtensions) => {
      // An agent that cannot be reached is passed over, as OpenSSH does.
      if (error.level === 'agent') return;
      const isRefused = error.level === 'client-authentication' || /authentication failures/i.test(error.message);
      if (!isRefused) return reject(lastWords?.() ? closed() : error);
      const hint = locked[0]
        ? `myco cannot ask for a passphrase. Run \`ssh-add ${locked[0]}\`.`
        : `Check that \`${ssh}\` logs in with a key, and asks for nothing.`;
      reject(new Refusal(`${hostname} accepts none of your keys for the user ${user}`, hint));
    });
    client.connect({
      sock,
      username: user,
      authHandler: methods,
      readyTimeout: 0,
      algorithms: { serverHostKey: ALGORITHMS.toSorted((a, b) => isKnown(b) - isKnown(a)) },
      // It must answer at once: ssh2 takes a promise for a yes.
      hostVerifier(key: Buffer): boolean {
        const refusal = known.refusalOf(key);
        if (refusal) reject(refusal);
        return !refusal;
      },
    });
  });
}

/** A stream to the target's SSH port: through a jump host, through a command, or straight there. */
async function wireTo(
  target: Target,
  dial: Dial,
  depth: number,
): Promise<{ stream: Duplex; lastWords?: () => string }> {
  const { hostname, port, jumps, proxyCommand, destination } = target;
  dial.signal.throwIfAborted();
  const lastJump = jumps.at(-1);
  if (lastJump !== undefined) {
    if (depth === MOST_JUMPS)
      throw new Refusal(`the jump hosts of ${destination} go round in a circle`, 'Correct `ProxyJump`.');
    const jump = await dial.config.resolve(lastJump);
    const client = await logIn(jumps.length > 1 ? { ...jump, jumps: jumps.slice(0, -1) } : jump, dial, depth + 1);
    return new Promise((resolve, reject) => {
      client.forwardOut('127.0.0.1', 0, hostname, port, (error, stream) =>
        error
          ? reject(new Error(`${lastJump} cannot reach ${hostname}:${port}: ${error.message}`))
          : resolve({ stream }),
      );
    });
  }
  if (proxyCommand !== undefined) {
    const { stream, stderr } = await streamOf(['sh', '-c', `exec ${proxyCommand}`], dial.env, dial.signal);
    let lastWords = '';
    stderr.on('data', (chunk: Buffer) => (lastWords = chunk.toString().trim().split('\n').at(-1) ?? ''));
    return { stream, lastWords: () => lastWords };
  }
  const socket = connect({ host: hostname, port, noDelay: true }).on('error', () => undefined);
  onAbort(dial.signal, () => socket.destroy());
  await once(socket, 'connect', { signal: dial.signal }).catch((error: unknown) => {
    // For a name with several addresses, the error itself says nothing.
    throw error instanceof AggregateError ? error.errors[0] : error;
  });
  return { stream: socket };
}
