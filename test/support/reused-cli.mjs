/*
 * A process that runs commands of the built CLI, one after another, for `cli.ts`. Each command gets its own arguments, folder and
 * environment. It has ended when a process of its own would have exited, so a timer or a socket that it leaves open hangs its test.
 */
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { reuseHosts } from './reused-hosts.mjs';
import { reuseShardThreads } from './reused-shards.mjs';

const DIST = new URL('../../dist/', import.meta.url);
/** Node's exit code for a program whose top-level await never settles. */
const NEVER_SETTLED = 13;

process.title = 'myco reused';
reuseHosts();
await reuseShardThreads();
const { main } = await import(new URL('cli.js', DIST).href);
process.on('disconnect', () => process.exit());
process.on('message', (command) => void run(command));

async function run({ args, cwd, env, endMark }) {
  process.argv = [process.execPath, fileURLToPath(new URL('myco.js', DIST)), ...args];
  process.chdir(cwd);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);

  process.channel.unref();
  process.exitCode = undefined;
  let hasReturned = false;
  void main().then(() => (hasReturned = true));
  await once(process, 'beforeExit');
  process.channel.ref();

  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.removeAllListeners(signal);
  process.chdir('/');
  const code = hasReturned ? (process.exitCode ?? 0) : NEVER_SETTLED;
  for (const stream of [process.stdout, process.stderr]) stream.write(`${endMark} ${code}\n`);
}
