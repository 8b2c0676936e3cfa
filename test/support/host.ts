import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { LocalHost } from '../../src/hosts/local.ts';
import { REPOSITORY } from './build.ts';

/** The built host program, for the length of the test. */
export function startHost(env: NodeJS.ProcessEnv = {}): LocalHost {
  const host = new LocalHost({
    program: join(REPOSITORY, 'dist', 'host.js'),
    env: { PATH: process.env.PATH, ...env },
    mark: randomUUID(),
    stallSeconds: 60,
    log: () => undefined,
    onRestart: () => undefined,
    onGivenUp: () => undefined,
  });
  onTestFinished(() => host.close());
  return host;
}
