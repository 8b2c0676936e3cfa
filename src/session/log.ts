/* `myco.log`, the diagnostic log for whoever debugs a session. What happened is in the rollout. */
import { closeSync, openSync, renameSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import pino, { type Level, type Logger } from 'pino';
import { orElse } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';

/** At this size the file becomes `myco.log.1`, replacing the last, and a new one begins. */
const LARGEST_BYTES = 32 * 1024 * 1024;

export function openLog(sessionFolder: string, level: Level, redact: Redact): { logger: Logger; close: () => void } {
  const dest = join(sessionFolder, 'myco.log');
  const open = (): number | undefined => orElse(undefined, () => openSync(dest, 'a', 0o600));
  let fd = open();
  let bytes = orElse(0, () => statSync(dest).size);
  let isClosed = false;
  const closeFile = (): void => {
    orElse(undefined, () => fd !== undefined && closeSync(fd));
    fd = undefined;
  };
  const append = (line: string): void => {
    if (bytes >= LARGEST_BYTES) {
      closeFile();
      bytes = 0;
      renameSync(dest, `${dest}.1`);
    }
    fd ??= open();
    if (fd !== undefined) bytes += writeSync(fd, line);
  };
  // A line that cannot be written is dropped. pino's own file would keep every such line in memory, to try it again.
  const write = (line: string): void => {
    if (!isClosed) orElse(undefined, () => append(redact(line)));
  };
  const close = (): void => {
    isClosed = true;
    closeFile();
  };
  return { logger: pino({ base: undefined, level }, { write }), close };
}
