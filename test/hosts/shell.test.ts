import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linkOver } from '../../src/core/ndjson.ts';
import { serve } from '../../src/core/rpc.ts';
import { startHost } from '../support/host.ts';
import { isRunning, pidIn } from '../support/processes.ts';
import { MYCO } from '../support/project.ts';
import { scratch } from '../support/scratch.ts';

function setUp(env?: NodeJS.ProcessEnv) {
  const cwd = scratch();
  const host = startHost(env);
  const run = (command: string, more = {}, signal?: AbortSignal) =>
    host.api.shell(
      { command, cwd, timeoutSeconds: 600, outputBytes: 4000, spillFolder: join(cwd, 'spill'), ...more },
      signal,
    );
  return { cwd, host, run, pid: (name = 'pid') => pidIn(join(cwd, name)) };
}

const STUBBORN = `sh -c 'trap "" TERM; echo $$ > pid; while :; do sleep 1; done' & wait`;

test('both streams come in order, with the exit code, also when written by name', async () => {
  const { run } = setUp();
  expect(await run('echo a; echo b >&2; echo c > /dev/stderr; echo d > /dev/stdout; exit 3')).toMatchObject({
    output: 'a\nb\nc\nd\n',
    exitCode: 3,
    ending: 'exited',
  });
  expect(await run('kill -9 $$')).toMatchObject({ exitCode: 137 });
});

test('nothing can wait for a terminal', async () => {
  const { run } = setUp({ EDITOR: 'vi', GIT_EDITOR: 'vi', GIT_PAGER: 'less' });
  const { output } = await run(
    'read -r line; echo "read $?"; (: < /dev/tty) 2> /dev/null || echo no tty; echo $EDITOR $GIT_EDITOR $GIT_PAGER $GIT_TERMINAL_PROMPT',
  );
  expect(output).toBe('read 1\nno tty\nfalse true cat 0\n');
});

test("the repository of a git hook that started myco is not every command's", async () => {
  expect((await setUp({ GIT_DIR: '/x', GIT_INDEX_FILE: '/y' }).run('echo "[$GIT_DIR$GIT_INDEX_FILE]"')).output).toBe(
    '[]\n',
  );
});

test('a background loop does not hold the call, and lasts until its owner is released', async () => {
  const { run, host, pid } = setUp();
  const { output } = await run('(while :; do echo t; sleep 0.1; done) & echo $! > pid; echo ok', { owner: '/a' });
  expect(output).toContain('ok');
  await host.api.release({ owner: '/other' });
  expect(isRunning(await pid())).toBe(true);
  await host.api.release({ owner: '/a' });
  expect(isRunning(await pid())).toBe(false);
});

test('with no owner, what a command leaves running ends with it', async () => {
  const { run, pid } = setUp();
  await run('sleep 600 > /dev/null 2>&1 & echo $! > pid');
  expect(isRunning(await pid())).toBe(false);
});

test('a timeout kills children that ignore SIGTERM', async () => {
  const { run, pid } = setUp();
  expect(await run(STUBBORN, { timeoutSeconds: 1 })).toMatchObject({ ending: 'timeout' });
  expect(isRunning(await pid())).toBe(false);
});

test('cancel kills the group and returns the output so far, while other calls go on', async () => {
  const { run, pid } = setUp();
  const stop = new AbortController();
  const running = run(`echo begun; ${STUBBORN}`, {}, stop.signal);
  const child = await pid();
  expect((await run('echo beside')).output).toBe('beside\n');
  stop.abort();
  expect(await running).toMatchObject({ ending: 'cancelled', output: expect.stringMatching(/^begun\n/) });
  expect(isRunning(child)).toBe(false);
});

test.runIf(process.platform === 'linux')('a process that left its group still ends with the host', async () => {
  const { run, host, pid } = setUp();
  await run(`setsid sh -c 'echo $$ > pid; exec sleep 600' > /dev/null 2>&1 &`, { owner: '/a' });
  const daemon = await pid();
  await host.close();
  expect(isRunning(daemon)).toBe(false);
});

test('when the host is killed, its calls fail, its processes end, and the next call works', async () => {
  const { run, pid } = setUp();
  const running = run(`echo $PPID > host; ${STUBBORN}`);
  const child = await pid();
  process.kill(await pid('host'), 'SIGKILL');
  await expect(running).rejects.toMatchObject({ code: 'HostUnavailable' });
  expect(isRunning(child)).toBe(false);
  expect((await run('echo back')).output).toBe('back\n');
});

test.each([
  ['seq 1 2000000', /^1\n2\n/, /\n2000000\n$/, 14_888_896],
  [`printf A; head -c 5000000 /dev/zero | tr '\\0' x; printf Z`, /^Ax/, /xZ$/, 5_000_002],
])('`%s` keeps both ends, and names a file with all of it', async (command, head, tail, size) => {
  const { output } = await setUp().run(command);
  expect(output.length).toBeLessThan(4400);
  expect(output).toMatch(head);
  expect(output).toMatch(tail);
  expect(readFileSync(/ is in (\S+\.log)/.exec(output)![1]!)).toHaveLength(size);
});

test('a command that cannot start is an error that says why', async () => {
  const { run, cwd } = setUp();
  await expect(run('true', { cwd: join(cwd, 'gone') })).rejects.toThrow('gone does not exist');
  await expect(run('echo \0')).rejects.toMatchObject({ code: 'ToolExecutionFailed' });
  await expect(run(`: ${'x'.repeat(3_000_000)}`)).rejects.toThrow('too long');
});

test('`myco host` serves only after a handshake of its own version, and exits when its pipe closes', async () => {
  const child = spawn(process.execPath, [MYCO, 'host']);
  const { peer } = linkOver(child.stdout, child.stdin, serve({}, {}));
  await expect(peer.call('release', { owner: '' })).rejects.toThrow('must be `hello`');
  await expect(peer.call('hello', { version: 0 })).rejects.toMatchObject({ code: 'HostUnavailable' });
  expect(await peer.call('hello', { version: 1 })).toEqual({ version: 1, pid: child.pid });
  child.stdin.end();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
