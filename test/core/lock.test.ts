import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { tryLock } from '../../src/core/lock.ts';
import { scratch } from '../support/scratch.ts';

test('a lock that is fought over has one holder at a time, and keeps 16 files', async () => {
  const folder = scratch();
  let [holders, turns] = [0, 0];
  const contend = async () => {
    while (turns < 60) {
      const lock = await tryLock(folder);
      if ('holder' in lock) continue;
      turns++;
      expect(++holders).toBe(1);
      expect(await tryLock(folder)).toEqual({ holder: String(process.pid) });
      holders--;
      await lock.unlock();
    }
  };
  await Promise.all([contend(), contend(), contend()]);
  expect(readdirSync(folder)).toHaveLength(16);
});
