/*
 * Local hosts that outlast their session, so that the next session in this process need not start Node and warm up `host.js` again.
 * Each is a real process (`reusable-host-program.mjs`), which a test can kill or freeze. Between two sessions, both its streams
 * carry a null byte, which no frame holds.
 */
import childProcess from 'node:child_process';
import { EventEmitter } from 'node:events';
import { PassThrough } from 'node:stream';
import { fileURLToPath } from 'node:url';

const HOST_PROGRAM = fileURLToPath(new URL('../../dist/host.js', import.meta.url));
const REUSED_HOST = fileURLToPath(new URL('reusable-host-program.mjs', import.meta.url));
/** myco kills a host that it has not used without waiting for it to end. This is how long the host gets to end first. */
const KILL_AFTER_MS = 1000;

const { spawn } = childProcess;
const idle = new Set();

/** From now on, each local host that the built myco starts in this process is a reused one. */
export function reuseHosts() {
  childProcess.spawn = (program, args, options) =>
    args?.at?.(-1) === HOST_PROGRAM
      ? new HostSession([...idle].at(-1) ?? startHost(args.slice(0, -1)), options.env)
      : spawn(program, args, options);
}

function startHost(nodeFlags) {
  const options = { cwd: '/', env: {}, detached: true, stdio: ['pipe', 'pipe', 'pipe', 'ipc'] };
  const host = spawn(process.execPath, [...nodeFlags, REUSED_HOST], options);
  host.stdin.on('error', () => undefined);
  return host.on('exit', () => idle.delete(host));
}

/** What myco takes for the process of its host. It exits when the host has ended this session, or has died. */
class HostSession extends EventEmitter {
  stdin = new PassThrough();
  stdout = new PassThrough();
  stderr = new PassThrough();
  #host;
  #hasEnded = false;

  constructor(host, env) {
    super();
    this.#host = host;
    idle.delete(host);
    this.#keepAlive('ref');
    host.send(env);
    this.stdin.on('end', () => host.stdin.write('\0')).pipe(host.stdin, { end: false });
    host.stderr.pipe(this.stderr);
    host.stdout.on('data', this.#onOutput);
    host.on('close', this.#end);
  }

  kill(signal) {
    setTimeout(() => this.#hasEnded || this.#host.kill(signal), KILL_AFTER_MS).unref();
  }

  #onOutput = (chunk) => {
    if (chunk.at(-1) !== 0) return void this.stdout.write(chunk);
    this.stdout.write(chunk.subarray(0, -1));
    this.#end();
    if (!this.#host.killed) idle.add(this.#host);
  };

  #end = () => {
    this.#hasEnded = true;
    this.#keepAlive('unref');
    this.#host.off('close', this.#end);
    this.#host.stdout.off('data', this.#onOutput);
    this.#host.stderr.unpipe(this.stderr);
    this.stdout.end();
    this.emit('exit');
  };

  /** Only a host that has a session keeps this process running. */
  #keepAlive(how) {
    const { stdin, stdout, stderr, channel } = this.#host;
    for (const handle of [this.#host, stdin, stdout, stderr, channel]) handle?.[how]();
  }
}
