/*
 * What myco does when its terminal closes. `nohup` sets SIGHUP to be ignored, but Node undoes that before any script runs,
 * and leaves no trace.
 */
import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';

/** The shell line at the top of the `myco` command, which runs before Node, sets this to `ignored` or `default`. */
const INHERITED = 'MYCO_SIGHUP';
const STANDARD_STREAMS = [0, 1, 2];

/** Whether myco was started under `nohup`. If the variable cannot tell, having no terminal counts, since `nohup` redirects it. */
function isUnderNohup(): boolean {
  const inherited = process.env[INHERITED];
  if (inherited === 'ignored') return true;
  // npm is a Node program too, so under `nohup npx myco` the shell line sees only the default.
  if (inherited === 'default' && !process.env.npm_command) return false;
  // The `nohup` of macOS leaves the input alone.
  const redirected = process.platform === 'darwin' ? STANDARD_STREAMS.slice(1) : STANDARD_STREAMS;
  return !redirected.some((fd) => isatty(fd));
}

export const IGNORES_HANG_UP = isUnderNohup();

/** Call once, as the process starts. */
export function prepareForHangUp(): void {
  if (IGNORES_HANG_UP) process.on('SIGHUP', () => undefined);
  const terminals = STANDARD_STREAMS.filter((fd) => isatty(fd));
  // As it exits, Node restores the modes of each terminal that is still open, and aborts if one has hung up.
  process.on('exit', () => terminals.filter((fd) => !isatty(fd)).forEach((fd) => closeSync(fd)));
}

/** Removes `MYCO_SIGHUP` from the environment, since its value would be wrong for another myco that this one starts. */
export function forgetLauncher(): void {
  delete process.env[INHERITED];
}
