import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runtimeFolder } from '../../src/core/runtime-folder.ts';

test.for<[string, (bytes: Buffer) => Buffer | string]>([
  ['overwritten in part', (bytes) => bytes.fill(0xff, bytes.length - 16)],
  ['cut short', (bytes) => bytes.subarray(0, 2)],
  ['something else', () => '{}\n'],
])('compiled code is reused, and made again once its file is %s', async ([, damage]) => {
  const digest = randomUUID();
  const file = join(runtimeFolder(), 'compiled', `${digest}-${process.version}`);
  vi.stubGlobal('PROGRAM_DIGEST', digest);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => {
    vi.useRealTimers().unstubAllGlobals();
    rmSync(file, { force: true });
  });
  const start = async (): Promise<string> => {
    vi.resetModules();
    const script = (await import('../../cli/compiled-code.ts')).compile('./chunk.js', '6 * 7');
    expect(script.runInThisContext()).toBe(42);
    vi.runAllTimers();
    return script.cachedDataRejected === false ? 'reused' : 'compiled';
  };

  expect([await start(), await start()]).toEqual(['compiled', 'reused']);
  writeFileSync(file, damage(readFileSync(file)));
  expect([await start(), await start()]).toEqual(['compiled', 'reused']);
});
