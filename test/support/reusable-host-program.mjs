/*
 * A process that runs the built host program for one session after another, for `reused-hosts.mjs`. Each session gets its own
 * environment and streams. If the host ends for any reason but the end of its session, such as a signal, the process exits.
 * What a module works out once, such as where bash is, holds for later sessions too.
 */
import { on, once } from 'node:events';
import { PassThrough } from 'node:stream';

const HOST_PROGRAM = new URL('../../dist/host.js', import.meta.url).href;
const { stdin, stdout } = process;
const exit = process.exit.bind(process);

let input = new PassThrough();
stdin.on('data', (chunk) => (chunk.at(-1) === 0 ? input.end(chunk.subarray(0, -1)) : input.write(chunk)));
stdin.on('end', () => input.destroy());
stdout.on('error', () => undefined);
process.exit = (code) => input.writableEnded || exit(code);

let program;
for await (const [env] of on(process, 'message')) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  const output = new PassThrough();
  output.pipe(stdout, { end: false });
  Object.defineProperties(process, { stdin: { value: input }, stdout: { value: output } });

  // To import the program is to run it once.
  if (program) await program.runHostProgram();
  else program = await import(HOST_PROGRAM);

  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.removeAllListeners(signal);
  await once(output.end(), 'end');
  input = new PassThrough();
  stdout.write('\0');
}
