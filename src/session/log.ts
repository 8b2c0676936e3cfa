/* `myco.log`, the diagnostic log for whoever debugs a session. What happened is in the rollout. */
import { renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pino, { type Level, type Logger } from 'pino';
import { orElse } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';

/** At this size the file becomes `myco.log.1`, replacing the last, and a new one begins. */
const LARGEST_BYTES = 32 * 1024 * 1024;

export function openLog(sessionFolder: string, level: Level, redact: Redact): { logger: Logger; close: () => void } {
  const dest = join(sessionFolder, 'myco.log');
  // Errors in writing the log are ignored. A full disk fails the rollout too, and the user is told of that failure.
  const open = (): ReturnType<typeof pino.destination> =>
    pino.destination({ dest, sync: true, mode: 0o600 }).on('error', () => undefined);
  let file: ReturnType<typeof open> | undefined = open();
  let bytes = statSync(dest).size;
  const close = (): void => {
    file?.end();
    file = undefined;
  };
  const rotate = (): void => {
    close();
    renameSync(dest, `${dest}.1`);
    [file, bytes] = [open(), 0];
  };
  const write = (line: string): void => {
    if (file && bytes >= LARGEST_BYTES) orElse(undefined, rotate);
    bytes += Buffer.byteLength(line);
    file?.write(redact(line));
  };
  return { logger: pino({ base: undefined, level }, { write }), close };
}
