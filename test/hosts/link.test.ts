import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, type TestContext } from 'vitest';
import { runtimeFolderPath } from '../../src/core/runtime-folder.ts';
import { startMachines, startSshd } from '../support/host.ts';
import { isRunning, pidIn } from '../support/processes.ts';
import { makeKey } from '../support/sshd.ts';

async function setUp(context: TestContext, leaseSeconds = 120) {
  const sshd = await startSshd(context);
  const files = {
    '.ssh/config': sshd.entry('far'),
    '.myco/config.toml': `[hosts.far]\nlease_seconds = ${leaseSeconds}`,
  };
  const { runOn, cwd, ...rest } = startMachines(files, {}, sshd.home);
  const run = (command: string, options = {}, signal?: AbortSignal) => runOn('far', command, options, signal);
  const [at, far] = [(name: string) => join(cwd, name), rest.hostPool.get('far')];
  return { ...rest, sshd, files, far, run, runOn, at, pid: (name = 'pid') => pidIn(at(name)) };
}

/** Prints on both sides of the moment at which the test breaks the link. */
const BUILD =
  'echo run >> runs; seq 1 300; echo $$ > pid; until [ -e go ]; do sleep 0.02; done; seq 301 600; touch built';
const WHOLE = Array.from({ length: 600 }, (_, index) => `${index + 1}\n`).join('');

type Setting = Awaited<ReturnType<typeof setUp>>;
const finishBuild = async ({ at }: Setting) => {
  writeFileSync(at('go'), '');
  await expect.poll(() => existsSync(at('built'))).toBe(true);
};

test.for<[string, (setting: Setting) => Promise<unknown>, RegExp]>([
  [
    'is cut',
    async (setting) => {
      setting.sshd.relay.isBlocked = true;
      setting.sshd.relay.cut();
      await finishBuild(setting);
      setting.sshd.relay.isBlocked = false;
    },
    /^far is down: /,
  ],
  ['goes silent', (setting) => finishBuild((setting.sshd.relay.freeze(), setting)), /silent for 8 s/],
  [
    'loses its sshd',
    async (setting) => {
      await setting.sshd.stop();
      await finishBuild(setting);
      await setting.sshd.listen();
    },
    /^far is down: /,
  ],
])('a command whose link %s runs once, and all its output arrives', async ([, breakLink, reason], context) => {
  const setting = await setUp(context);
  const { run, pid, at, statuses, far, launch } = setting;
  const shell = { owner: '/a', id: 'main' };
  await far.api.startJob({ ...launch, ...shell });
  await far.api.enter({ ...shell, command: 'kept=yes' });
  const running = run(BUILD);
  await pid();
  await breakLink(setting);

  expect(await running).toMatchObject({ exitCode: 0, output: WHOLE });
  expect(readFileSync(at('runs'), 'utf8')).toBe('run\n');
  expect([statuses[0], statuses[1], statuses.at(-1)]).toEqual(['far: up', expect.stringMatching(reason), 'far: up']);
  expect((await far.api.enter({ ...shell, command: 'echo $kept' })).output).toBe('yes\n');
});

test('calls share one connection, and however often it is cut, each runs once', async (context) => {
  const { run, sshd, at } = await setUp(context);
  const numbers = Array.from({ length: 40 }, (_, index) => String(index));
  await Promise.all(numbers.map(() => run('true')));
  expect(sshd.relay.connections).toBe(1);

  const calls = numbers.map(async (number, index) => {
    const { output } = await run(`sleep 0.${index % 8}; echo ${number} | tee -a runs`);
    if (index % 10 === 0) sshd.relay.cut();
    return output.trim();
  });
  expect(await Promise.all(calls)).toEqual(numbers);
  expect(readFileSync(at('runs'), 'utf8').trim().split('\n').sort()).toEqual(numbers.toSorted());
  expect(sshd.relay.connections).toBeGreaterThan(1);
});

test('when the lease runs out, the host ends everything and exits, and only its own calls fail', async (context) => {
  const { run, runOn, sshd, pid, far } = await setUp(context, 1);
  const gone = new Promise((resolve) => far.onGone(resolve));
  const running = run(BUILD);
  await pid();
  sshd.relay.isBlocked = true;
  sshd.relay.cut();
  await expect(running).rejects.toMatchObject({
    code: 'HostUnavailable',
    message: expect.stringContaining('far is down'),
  });
  await gone;
  await expect.poll(() => sshd.processes()).toEqual([]);
  expect((await runOn('local', 'echo here')).output).toBe('here\n');

  sshd.relay.isBlocked = false;
  await expect.poll(() => far.isDown).toBe(false);
  expect((await run('echo back')).output).toBe('back\n');
});

test('a call that is cancelled while the link is down returns at once, and is killed when the link is back', async (context) => {
  const { run, sshd, pid, far } = await setUp(context);
  const stop = new AbortController();
  const running = run(BUILD, {}, stop.signal);
  const command = await pid();
  sshd.relay.isBlocked = true;
  sshd.relay.cut();
  await expect.poll(() => far.isDown).toBe(true);
  stop.abort();
  await expect(running).rejects.toMatchObject({ code: 'HostUnavailable' });
  expect(isRunning(command)).toBe(true);
  sshd.relay.isBlocked = false;
  await expect.poll(() => isRunning(command)).toBe(false);
});

test('a host key that changes under a session is refused, and not tried again until a call asks', async (context) => {
  const { run, sshd, pid, far } = await setUp(context);
  const running = run(BUILD).catch((error: unknown) => error);
  await pid();
  await sshd.stop();
  makeKey(sshd.hostKey);
  await sshd.listen();
  expect(await running).toMatchObject({ message: expect.stringMatching(/host key of .* has changed/) });

  writeFileSync(sshd.knownHosts, sshd.knownHostsLine());
  await far.connect();
  expect((await run('echo back')).output).toBe('back\n');
});

test('the next myco of a session ends what the last one left running', async (context) => {
  const { run, sshd, files, pid, hostPool } = await setUp(context);
  const running = run(BUILD).catch(() => undefined);
  const command = await pid();
  sshd.relay.isBlocked = true;
  sshd.relay.cut();
  await hostPool.close();
  await running;
  expect(isRunning(command)).toBe(true);

  sshd.relay.isBlocked = false;
  await startMachines(files, {}, sshd.home).hostPool.get('far').connect();
  expect(isRunning(command)).toBe(false);
});

test('the host listens where only its own user can reach, and leaves nothing behind', async (context) => {
  const { run, sshd, hostPool } = await setUp(context);
  const { output } = await run('echo "$MYCO_PROCESS_TAG"');
  const socket = join(runtimeFolderPath(), `host-${/^lease-(\w+)-/.exec(output)![1]}.sock`);
  expect(statSync(socket).isSocket()).toBe(true);
  expect(statSync(runtimeFolderPath())).toMatchObject({ mode: 0o40700, uid: process.getuid!() });

  await hostPool.close();
  await expect.poll(() => sshd.processes()).toEqual([]);
  expect(existsSync(socket)).toBe(false);
  expect(readdirSync(join(sshd.home, '.myco', 'remote'))).toEqual([
    'disk-id',
    expect.stringMatching(/^host-[0-9a-f]{32}\.mjs$/),
  ]);
});
