import { chmodSync, existsSync, readdirSync, rmSync, statSync, symlinkSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tryLock } from '../../src/core/lock.ts';
import { BoundedOutput } from '../../src/hosts/program/output.ts';
import { localCaches, trimCaches } from '../../src/session/caches.ts';
import { openLog } from '../../src/session/log.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

const MB = 1024 ** 2;

/** Makes a file that has a size but takes no room. */
function sparse(folder: string, name: string, megabytes: number): string {
  writeFiles(folder, { [name]: '' });
  truncateSync(join(folder, name), megabytes * MB);
  return join(folder, name);
}

const fileNamedIn = (notice: string) => / in (\S+\.log) /.exec(notice)![1]!;

test("a command saves 64 MB at most, and pushes out the folder's oldest output", () => {
  const folder = scratch();
  utimesSync(sparse(folder, 'older.log', 100), 1, 1);
  sparse(folder, 'newer.log', 100);
  const output = new BoundedOutput(100, folder);
  const chunk = Buffer.alloc(5 * MB, 'x');
  for (let count = 0; count < 14; count++) output.add(chunk);
  const notice = output.finish();
  expect(notice).toContain('The first 64 MB are in');
  expect(statSync(fileNamedIn(notice)).size).toBe(64 * MB);
  expect(readdirSync(folder).filter((name) => name.endsWith('er.log'))).toEqual(['newer.log']);
});

test.runIf(existsSync('/dev/full'))('on a full disk, output keeps its head and tail, and the log drops lines', () => {
  const folder = scratch();
  const output = new BoundedOutput(20, folder);
  output.add(Buffer.from(`head\n${'x'.repeat(50)}`));
  const file = join(folder, readdirSync(folder)[0]!);
  rmSync(file);
  symlinkSync('/dev/full', file);
  output.add(Buffer.from('\ntail'));
  expect(output.finish()).toMatch(/^head[^]*could not be saved: ENOSPC[^]*tail$/);
  expect(readdirSync(folder)).toEqual([]);

  symlinkSync('/dev/full', join(folder, 'myco.log'));
  for (const where of [folder, join(folder, 'cannot be opened')]) {
    const { logger, close } = openLog(where, 'info', (text) => text);
    expect(() => (logger.info('lost'), close())).not.toThrow();
  }
});

test('a cache past its bound is emptied once no other session runs, and then left for a day', async () => {
  const home = scratch();
  const [large, small] = [sparse(home, 'caches/go/module/a', 10_241), sparse(home, 'search/vectors/a', 1000)];
  chmodSync(join(home, 'caches/go/module'), 0o555);
  const users = sparse(home, 'of-the-user/a', 1);
  symlinkSync(join(home, 'of-the-user'), join(home, 'caches/link'));
  const session = join(home, 'sessions/one');
  const lock = await tryLock(join(session, 'locks'));

  await trimCaches(localCaches(home));
  expect(existsSync(large)).toBe(true);
  await trimCaches(localCaches(home, session));
  expect([large, small, users].map(existsSync)).toEqual([false, true, true]);
  sparse(home, 'search/vectors/b', 1000);
  await trimCaches(localCaches(home, session));
  expect(existsSync(small)).toBe(true);
  if ('unlock' in lock) await lock.unlock();
});
