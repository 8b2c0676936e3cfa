import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createFrameLink } from '../../src/core/ndjson.ts';
import { serve } from '../../src/core/rpc.ts';
import { copyFolderBetweenHosts } from '../../src/hosts/copy-between-hosts.ts';
import { KINDS, startHost } from '../support/host.ts';
import { isRunning, needs, pidIn } from '../support/processes.ts';
import { MYCO } from '../support/project.ts';
import { contentsOf, writeFiles } from '../support/scratch.ts';

async function setUp(...how: Parameters<typeof startHost>) {
  const started = await startHost(...how);
  return { ...started, pid: (name = 'pid') => pidIn(join(started.cwd, name)) };
}

const STUBBORN = `sh -c 'trap "" TERM; echo $$ > pid; while :; do sleep 1; done' & wait`;

describe.each(KINDS)('on a %s host', (kind) => {
  test('both streams come in order, with the exit code, also when written by name', async (context) => {
    const { run } = await setUp(kind, context);
    expect(await run('echo a; echo b >&2; echo c > /dev/stderr; echo d > /dev/stdout; exit 3')).toMatchObject({
      output: 'a\nb\nc\nd\n',
      exitCode: 3,
      ending: 'exited',
    });
    expect(await run('kill -9 $$')).toMatchObject({ exitCode: 137 });
  });

  test("a command's output can be read while it runs, and only then", async (context) => {
    const { run, api, cwd } = await setUp(kind, context);
    const watchId = 'watched';
    const running = run(String.raw`seq 5000; printf '\033[31mlast\n'; until [ -e go ]; do sleep 0.1; done`, {
      watchId,
    });
    await expect.poll(() => api.peekOutput({ watchId })).toMatch(/^\d{4}\n[^]*\n5000\nlast\n$/);
    writeFiles(cwd, { go: '' });
    await running;
    expect(await api.peekOutput({ watchId })).toBeNull();
  });

  test('nothing can wait for a terminal', async (context) => {
    const { run } = await setUp(kind, context, { EDITOR: 'vi', GIT_EDITOR: 'vi', GIT_PAGER: 'less' });
    const { output } = await run(
      'read -r line; echo "read $?"; (: < /dev/tty) 2> /dev/null || echo no tty; echo $EDITOR $GIT_EDITOR $GIT_PAGER $GIT_TERMINAL_PROMPT',
    );
    expect(output).toBe('read 1\nno tty\nfalse true cat 0\n');
  });

  test("the repository of a git hook that started myco is not every command's", async (context) => {
    const { run } = await setUp(kind, context, { GIT_DIR: '/x', GIT_INDEX_FILE: '/y' });
    expect((await run('echo "[$GIT_DIR$GIT_INDEX_FILE]"')).output).toBe('[]\n');
  });

  test('a background loop does not hold the call, and lasts until its owner is released', async (context) => {
    const { run, api, pid } = await setUp(kind, context);
    const { output } = await run('(while :; do echo t; sleep 0.1; done) & echo $! > pid; echo ok', { owner: '/a' });
    expect(output).toContain('ok');
    await api.release({ owner: '/other' });
    expect(isRunning(await pid())).toBe(true);
    await api.release({ owner: '/a' });
    expect(isRunning(await pid())).toBe(false);
  });

  test('with no owner, what a command leaves running ends with it', async (context) => {
    const { run, pid } = await setUp(kind, context);
    await run('sleep 600 > /dev/null 2>&1 & echo $! > pid');
    expect(isRunning(await pid())).toBe(false);
  });

  test('a timeout kills children that ignore SIGTERM', async (context) => {
    const { run, pid } = await setUp(kind, context);
    expect(await run(STUBBORN, { timeoutSeconds: 1 })).toMatchObject({ ending: 'timeout' });
    expect(isRunning(await pid())).toBe(false);
  });

  test('cancel kills the group and returns the output so far, while other calls go on', async (context) => {
    const { run, pid } = await setUp(kind, context);
    const stop = new AbortController();
    const running = run(`echo begun; ${STUBBORN}`, {}, stop.signal);
    const child = await pid();
    expect((await run('echo beside')).output).toBe('beside\n');
    stop.abort();
    expect(await running).toMatchObject({ ending: 'cancelled', output: expect.stringMatching(/^begun\n/) });
    expect(isRunning(child)).toBe(false);
  });

  test('a process that left its group still ends with the host', async (context) => {
    needs('setsid', context);
    const { run, hostPool, pid } = await setUp(kind, context);
    await run(`setsid sh -c 'echo $$ > pid; exec sleep 600' > /dev/null 2>&1 &`, { owner: '/a' });
    const daemon = await pid();
    await hostPool.close();
    expect(isRunning(daemon)).toBe(false);
  });

  test('when the host is killed, its calls fail, its processes end, and the next call works', async (context) => {
    const { run, pid } = await setUp(kind, context);
    const running = run(`echo $PPID > host; ${STUBBORN}`);
    const child = await pid();
    process.kill(await pid('host'), 'SIGKILL');
    await expect(running).rejects.toMatchObject({ code: 'HostUnavailable' });
    expect(isRunning(child)).toBe(false);
    expect((await run('echo back')).output).toBe('back\n');
  });

  test.for([
    ['seq 1 2000000', /^1\n2\n/, /\n2000000\n$/, 14_888_896],
    [`printf A; head -c 5000000 /dev/zero | tr '\\0' x; printf Z`, /^Ax/, /xZ$/, 5_000_002],
  ] as const)('`%s` keeps both ends, and names a file with all of it', async ([command, head, tail, size], context) => {
    const { output } = await (await setUp(kind, context)).run(command);
    expect(output.length).toBeLessThan(4400);
    expect(output).toMatch(head);
    expect(output).toMatch(tail);
    expect(readFileSync(/ is in (\S+\.log)/.exec(output)![1]!)).toHaveLength(size);
  });

  test('a command that cannot start is an error that says why', async (context) => {
    const { run, cwd } = await setUp(kind, context);
    await expect(run('true', { cwd: join(cwd, 'gone') })).rejects.toThrow('gone does not exist');
    await expect(run('echo \0')).rejects.toMatchObject({ code: 'ToolExecutionFailed' });
    await expect(run(`: ${'x'.repeat(3_000_000)}`)).rejects.toThrow('too long');
  });

  test('files are edited, and carried whole in both directions', async (context) => {
    const { api, hostPool, cwd } = await setUp(kind, context);
    const path = join(cwd, 'a.txt');
    await api.edit({ path, edit: { command: 'create', file_text: 'é\n' }, outputBytes: 1000 });
    expect(await api.readFile({ path })).toBe('é\n');
    const files = [{ action: 'update' as const, path, moveTo: `${path}.moved`, hunks: [] }];
    await api.edit({ path: cwd, edit: { command: 'patch', files, stamps: {} }, outputBytes: 1000 });
    expect([await api.readFile({ path }), await api.readFile({ path: `${path}.moved` })]).toEqual([null, 'é\n']);

    const bytes = randomBytes(3_000_001);
    writeFiles(cwd, { 'from/deep/bytes': bytes, 'from/run': '#!/bin/sh\n', 'from/empty': '' });
    const spot = (at: typeof api, name: string) => ({ api: at, path: join(cwd, name) });
    await copyFolderBetweenHosts(spot(hostPool.local.api, 'from'), spot(api, 'there'));
    await copyFolderBetweenHosts(spot(api, 'there'), spot(hostPool.local.api, 'back'));
    expect(contentsOf(join(cwd, 'back'))).toEqual(contentsOf(join(cwd, 'from')));
    expect(statSync(join(cwd, 'back/run')).mode & 0o100).toBe(0o100);
  });

  test('a shell keeps its folder and variables, takes input, and outlives a command that it has to interrupt', async (context) => {
    const { api, launch, cwd } = await setUp(kind, context);
    const name = { owner: '/a', id: 'main' };
    const enter = (command: string, waitSeconds = 600) => api.enter({ ...name, command, waitSeconds });
    await api.startJob({ ...launch, ...name });
    expect(
      await enter('mkdir sub; cd sub; kept=é; f() { echo "$kept in $PWD"; }; printf "no newline"; false'),
    ).toMatchObject({
      output: 'no newline',
      state: 'idle',
      exit: { exitCode: 1 },
    });
    expect(await enter('echo "unclosed')).toMatchObject({ state: 'idle', exit: { exitCode: 2 } });

    expect(await enter('read -r answer; echo "got $answer"', 0.05)).toMatchObject({ state: 'running' });
    let { output } = await api.writeJob({ ...name, input: 'yes\n' });
    await expect.poll(async () => (output += (await api.readJob(name)).output)).toBe('got yes\n');

    await enter('echo $$ > ../pid; sleep 600; echo never', 0.05);
    await pidIn(join(cwd, 'pid'));
    expect((await enter('f')).output.trim()).toBe(`é in ${cwd}/sub`);
    expect(await enter('exit 7')).toMatchObject({ state: 'ended', exit: { exitCode: 7 } });
  });

  test('an interrupt spares a server of an earlier command, and lets no function go on', async (context) => {
    const { api, launch, pid } = await setUp(kind, context);
    const name = { owner: '/a', id: 'main' };
    const enter = (command: string, waitSeconds = 600) => api.enter({ ...name, command, waitSeconds });
    await api.startJob({ ...launch, ...name });
    await enter(`node -e 'fs.writeFileSync("server", process.pid + "\\n"); setInterval(() => {}, 1000)' & false`);
    const server = await pid('server');
    expect((await enter('echo $?')).output).toBe('1\n');
    await enter('echo $$ > first; sleep 600', 0.05);
    await pid('first');
    await enter('deploy() { echo $$ > second; sleep 600; echo published; }; deploy', 0.05);
    await pid('second');
    expect(isRunning(server)).toBe(true);
    expect(await enter('true')).toMatchObject({ state: 'ended', output: expect.not.stringContaining('published') });
  });

  test('a shell outlives a command that misses one interrupt, and a command that is cancelled meanwhile never starts', async (context) => {
    const { api, launch, pid } = await setUp(kind, context);
    const name = { owner: '/a', id: 'main' };
    const enter = (command: string, waitSeconds = 600) => api.enter({ ...name, command, waitSeconds });
    await api.startJob({ ...launch, ...name });
    const missesOne = `process.once("SIGINT", () => {}); fs.writeFileSync("pid", process.pid + "\\n"); setInterval(() => {}, 1000)`;
    await enter(`kept=yes; node -e '${missesOne}'`, 0.05);
    await pid();
    const cancel = new AbortController();
    const cancelled = api.enter({ ...name, command: 'kept=no', waitSeconds: 600 }, cancel.signal);
    cancel.abort();
    await expect(cancelled).rejects.toMatchObject({ code: 'Cancelled' });
    expect(await enter('echo $kept')).toMatchObject({ state: 'idle', output: 'yes\n' });
  });

  test('a shell is ended with a command that ignores interrupts', async (context) => {
    const { api, launch, pid } = await setUp(kind, context);
    const name = { owner: '/a', id: 'main' };
    await api.startJob({ ...launch, ...name });
    await api.enter({ ...name, command: `sh -c 'trap "" INT; echo $$ > pid; sleep 600'`, waitSeconds: 0.05 });
    const ignoring = await pid();
    expect(await api.enter({ ...name, command: 'echo ran', waitSeconds: 600 })).toMatchObject({
      state: 'ended',
      output: '',
    });
    expect(isRunning(ignoring)).toBe(false);
  });

  test('an interrupt that comes just after a command has ended does not skip the next', async (context) => {
    const { api, launch, pid } = await setUp(kind, context);
    const name = { owner: '/a', id: 'main' };
    const enter = (command: string) => api.enter({ ...name, command, waitSeconds: 600 });
    await api.startJob({ ...launch, ...name });
    await enter('echo $$ > pid');
    process.kill(await pid(), 'SIGINT');
    expect(await enter('echo ran; false')).toMatchObject({ output: 'ran\n', exit: { exitCode: 1 } });
  });

  test('a job is read, written to and waited for, and ends with its owner', async (context) => {
    const { api, launch, pid } = await setUp(kind, context);
    const [asks, stays] = [
      { owner: '/a', id: 'asks' },
      { owner: '/a', id: 'stays' },
    ];
    await api.startJob({ ...launch, ...asks, command: 'echo name?; name=$(cat); echo "hello $name"; exit 4' });
    await api.startJob({ ...launch, ...stays, command: STUBBORN });
    await expect.poll(async () => (await api.readJob(asks)).output).toBe('name?\n');
    await api.writeJob({ ...asks, input: 'you\n\x04' });
    expect(await api.awaitJob(asks)).toMatchObject({ exitCode: 4, tail: 'name?\nhello you\n' });
    const long = { ...asks, id: 'long' };
    await api.startJob({ ...launch, ...long, command: 'seq 100000 101000' });
    expect((await api.awaitJob(long)).tail).toMatch(/^100\d{3}\n/);

    const child = await pid();
    await api.release({ owner: '/a' });
    expect(isRunning(child)).toBe(false);
  });
});

test('`myco host` serves only after a handshake of its own version, and exits when its pipe closes', async () => {
  const child = spawn(process.execPath, [MYCO, 'host']);
  const { peer } = createFrameLink(child.stdout, child.stdin, serve({}, {}));
  await expect(peer.call('release', { owner: '' })).rejects.toThrow('must be `hello`');
  await expect(peer.call('hello', { version: 0 })).rejects.toMatchObject({ code: 'HostUnavailable' });
  expect(await peer.call('hello', { version: 1 })).toEqual({ version: 1, pid: child.pid });
  child.stdin.end();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
