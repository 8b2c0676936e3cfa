import { join } from 'node:path';
import pino, { type Logger } from 'pino';
import type { Redact } from '../core/secrets.ts';

export interface Log {
  logger: Logger;
  close(): void;
}

/** The diagnostic log: stacks and host noise, for whoever debugs myco. What happened is in the rollout. */
export function openLog(sessionFolder: string, redact: Redact): Log {
  const file = pino.destination({ dest: join(sessionFolder, 'myco.log'), sync: true, mode: 0o600 });
  // A disk that is full fails the rollout too, which is where the user hears of it.
  file.on('error', () => undefined);
  let open = true;
  return {
    logger: pino({ base: undefined }, { write: (line) => open && file.write(redact(line)) }),
    close() {
      open = false;
      file.end();
    },
  };
}
