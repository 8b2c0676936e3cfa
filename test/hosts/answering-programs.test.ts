import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startMachines } from '../support/host.ts';

/** Runs each line of its input, and then prints its process id and `END`. */
const SERVER = 'while read -r line; do eval "$line"; echo "$$ END"; done';

function startAsking() {
  const { hostPool, cwd } = startMachines();
  const { api } = hostPool.local;
  const ask = (line: string, more = {}, signal?: AbortSignal) =>
    api.exec(
      { argv: ['sh', '-c', SERVER], cwd, stdin: `${line}\n`, answerEnd: 'END\n', timeoutSeconds: 600, ...more },
      signal,
    );
  const pid = async (more = {}) => parseInt((await ask(':', more)).stdout);
  return { api, cwd, ask, pid };
}

test('one process answers call after call, and calls that overlap each get their own answer', async () => {
  const { ask, pid } = startAsking();
  const first = await pid();
  const long = await ask('head -c 500000 /dev/zero');
  expect(long).toMatchObject({ exitCode: 0, stdout: `${'\0'.repeat(500_000)}${first} END\n` });
  const answers = await Promise.all(['a', 'b', 'c'].map((word) => ask(`echo ${word}`)));
  expect(answers.map(({ stdout }) => stdout.replace(/\d+ /, ''))).toEqual(['a\nEND\n', 'b\nEND\n', 'c\nEND\n']);
});

test('a program that exits, times out or is cancelled costs only that call', async () => {
  const { ask } = startAsking();
  expect(await ask('echo no >&2; exit 3')).toMatchObject({ exitCode: 3, stderr: 'no\n' });
  expect(await ask('sleep 600', { timeoutSeconds: 0.1 })).toMatchObject({ ending: 'timeout' });
  const stop = new AbortController();
  const cancelled = ask('sleep 600', {}, stop.signal).catch(() => undefined);
  stop.abort();
  await cancelled;
  expect((await ask('echo yes')).stdout).toMatch(/^yes\n\d+ END\n$/);
  await expect(ask(':', { argv: ['no-such-program'] })).rejects.toThrow('not installed');
});

test('another process answers in another environment, or once its folder has been replaced', async () => {
  const { cwd, pid } = startAsking();
  const folder = join(cwd, 'inner');
  mkdirSync(folder);
  const first = await pid({ cwd: folder });
  expect(await pid({ cwd: folder, env: { OTHER: '1' } })).not.toBe(first);
  expect(await pid({ cwd: folder })).toBe(first);
  rmSync(folder, { recursive: true });
  mkdirSync(folder);
  expect(await pid({ cwd: folder })).not.toBe(first);
});

test('a program that is only kept does not count as using its folder', async () => {
  const { api, cwd, pid } = startAsking();
  await pid();
  expect(await api.isInUse({ folder: cwd })).toBe(false);
});
