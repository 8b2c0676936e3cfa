import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, type TestContext } from 'vitest';
import { textOf } from '../../src/core/messages.ts';
import type { Edit } from '../../src/hosts/protocol.ts';
import { startMachines } from '../support/host.ts';
import { isRunning, needs, needsLinux, pidIn } from '../support/processes.ts';
import { scratch } from '../support/scratch.ts';

const ODD_TEXT = `it's "$HOME" \`x\` \\n %s é\u0081 ☃\n;`;

function startConfined(context: TestContext) {
  needs('bwrap', context);
  const { hostPool, cwd } = startMachines();
  const confinement = {
    writable: [cwd],
    guarded: [],
    hidden: [],
    visible: [],
    temp: join(scratch(), 'temp'),
    network: false,
    passEnv: [],
  };
  const exec = (argv: [string, ...string[]], more = {}, signal?: AbortSignal) =>
    hostPool.local.api.exec({ argv, cwd, confinement, timeoutSeconds: 600, ...more }, signal);
  const sh = (script: string, more = {}, signal?: AbortSignal) => exec(['sh', '-c', script], more, signal);
  const edit = async (path: string, wanted: Edit, rules = {}) => {
    const request = {
      path,
      edit: wanted,
      outputBytes: 1000,
      confinement: { ...confinement, isForModel: true, ...rules },
    };
    return textOf((await hostPool.local.api.edit(request)).content);
  };
  return { cwd, confinement, exec, sh, edit };
}

test('confined programs share a sandbox, and each has its own arguments, input, output and status', async (context) => {
  const { exec, sh } = startConfined(context);
  const namespace = async () => (await exec(['readlink', '/proc/self/ns/pid'])).stdout;
  const first = await namespace();
  expect((await exec(['printf', '%s|', ODD_TEXT, '', '-n'])).stdout).toBe(`${ODD_TEXT}||-n|`);
  for (const stdin of [ODD_TEXT, `\0a\0\0${ODD_TEXT}\0`, 'x'.repeat(500_000)])
    expect((await exec(['cat'], { stdin })).stdout).toBe(stdin);
  expect((await exec(['cat'])).stdout).toBe('');
  expect(await sh('printf out; printf err >&2; exit 7')).toMatchObject({ exitCode: 7, stdout: 'out', stderr: 'err' });
  expect(await exec(['no-such-program'])).toMatchObject({ exitCode: 127 });
  expect(await namespace()).toBe(first);
});

test('a confined program whose folder cannot be entered does not run in another', async (context) => {
  const { cwd, exec } = startConfined(context);
  writeFileSync(join(cwd, 'file'), '');
  expect(await exec(['pwd'], { cwd: join(cwd, 'file') })).toMatchObject({ exitCode: 126, stdout: '' });
});

test('what a program leaves running ends with it, and one that kills the shell costs only itself', async (context) => {
  const { sh } = startConfined(context);
  await sh('setsid sleep 600 & sleep 600 &');
  await expect.poll(async () => (await sh('cat /proc/[0-9]*/comm')).stdout).not.toContain('sleep');
  expect(await sh('echo before; kill -KILL 2; sleep 600')).toMatchObject({ exitCode: 137, stdout: 'before\n' });
  expect((await sh('echo after')).stdout).toBe('after\n');
});

test('a program is ended by its timeout or a cancel, while others run', async (context) => {
  const { cwd, sh } = startConfined(context);
  const controller = new AbortController();
  const cancelled = sh('touch begun; sleep 600', {}, controller.signal);
  expect(await sh('sleep 600', { timeoutSeconds: 0.05 })).toMatchObject({ ending: 'timeout' });
  await expect.poll(() => existsSync(join(cwd, 'begun'))).toBe(true);
  controller.abort();
  expect(await cancelled).toMatchObject({ ending: 'cancelled' });
});

test('a sandbox is not reused under other rules, or for a folder that has been made anew', async (context) => {
  const { cwd, confinement, sh } = startConfined(context);
  await sh('echo one > file');
  const readOnly = { ...confinement, writable: [], visible: [cwd] };
  expect((await sh('echo two > file', { confinement: readOnly })).stderr).toContain('Read-only');
  rmSync(cwd, { recursive: true });
  mkdirSync(cwd);
  await sh('echo three > file');
  expect(readFileSync(join(cwd, 'file'), 'utf8')).toBe('three\n');
});

test('an editor that is kept does not show a secret that has appeared, or has been made anew', async (context) => {
  const { cwd, edit } = startConfined(context);
  const secret = join(cwd, 'secret');
  const view = () => edit(secret, { command: 'view' }, { hidden: [secret] });
  await expect(view()).rejects.toThrow('does not exist');
  for (const text of ['first', 'second']) {
    writeFileSync(secret, text);
    await expect(view()).rejects.toThrow('EACCES');
    rmSync(secret);
  }
});

test('agents in one folder share an editor, and each edits in its own temporary folder', async (context) => {
  const { cwd, edit } = startConfined(context);
  const parent = scratch();
  const agents = ['a', 'b', 'c'].map((name) => ({ temp: join(parent, name) }));
  // The mounts of two sandboxes have different ids.
  const mounts = await Promise.all(agents.map((agent) => edit('/proc/self/mountinfo', { command: 'view' }, agent)));
  expect(new Set(mounts).size).toBe(1);
  symlinkSync('/tmp/note', join(cwd, 'link'));
  for (const [index, path] of ['/tmp/note', '/var/tmp/note', join(cwd, 'link')].entries()) {
    await edit(path, { command: 'create', file_text: path }, agents[index]);
    expect(readFileSync(join(agents[index]?.temp ?? '', 'note'), 'utf8')).toBe(path);
  }
});

/** Runs programs outside any sandbox, as myco runs its own git. */
function startUnconfined(context: TestContext, env: Record<string, string> = {}) {
  needsLinux('kept shells', context);
  const { hostPool, cwd } = startMachines({}, env);
  const { api } = hostPool.local;
  const exec = (argv: [string, ...string[]], more = {}, signal?: AbortSignal) =>
    api.exec({ argv, cwd, leavesNoProcess: true, timeoutSeconds: 600, ...more }, signal);
  const parent = async (more = {}) => (await exec(['sh', '-c', 'cat /proc/$PPID/comm; echo $PPID'], more)).stdout;
  return { api, cwd, exec, parent };
}

test('unconfined programs share a shell only if they leave no process, and their words stay text', async (context) => {
  const { exec, parent } = startUnconfined(context);
  const first = await parent();
  expect(first).toMatch(/^sh\n/);
  expect(await parent({ leavesNoProcess: false })).not.toMatch(/^sh\n/);
  expect((await exec(['printf', '%s|', ODD_TEXT, '', '-n'])).stdout).toBe(`${ODD_TEXT}||-n|`);
  expect((await exec(['cat'], { stdin: `\0${ODD_TEXT}` })).stdout).toBe(`\0${ODD_TEXT}`);
  expect(await exec(['sh', '-c', 'printf err >&2; exit 7'])).toMatchObject({ exitCode: 7, stderr: 'err' });
  expect(await parent()).toBe(first);
});

test('an unconfined program that cannot start fails as it would with no kept shell', async (context) => {
  const { cwd, exec } = startUnconfined(context);
  writeFileSync(join(cwd, 'not-executable'), '');
  const cases: [string, object][] = [
    ['no-such-program', {}],
    ['./not-executable', {}],
    ['true', { cwd: join(cwd, 'no-such-folder') }],
    ['true', { cwd: join(cwd, 'not-executable') }],
  ];
  for (const [program, more] of cases) {
    const errorOf = (leavesNoProcess: boolean) => exec([program], { ...more, leavesNoProcess }).catch(String);
    expect(await errorOf(true)).toBe(await errorOf(false));
  }
});

test('a cancel ends an unconfined program, and the next one runs', async (context) => {
  const { cwd, exec } = startUnconfined(context);
  const controller = new AbortController();
  const cancelled = exec(['sh', '-c', 'echo $$ > pid; exec sleep 600'], {}, controller.signal);
  const pid = await pidIn(join(cwd, 'pid'));
  controller.abort();
  expect(await cancelled).toMatchObject({ ending: 'cancelled' });
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect(await exec(['sleep', '600'], { timeoutSeconds: 0.05 })).toMatchObject({ ending: 'timeout' });
  expect((await exec(['echo', 'next'])).stdout).toBe('next\n');
});

test('a kept shell passes on neither a key that has since been withheld, nor a variable of an earlier program', async (context) => {
  const { api, exec } = startUnconfined(context, { LATE_KEY: 'secret' });
  const seen = async (more = {}) => (await exec(['sh', '-c', 'echo "$LATE_KEY,$OWN"'], more)).stdout;
  expect(await seen({ env: { OWN: 'own' } })).toBe('secret,own\n');
  expect(await seen()).toBe('secret,\n');
  await api.withhold({ variables: ['LATE_KEY'] });
  expect(await seen()).toBe(',\n');
});

test('a program returns though it has left a process that prints later', async (context) => {
  const { exec } = startUnconfined(context);
  // The host is frozen meanwhile, so that it reads the end of the program's output together with what follows.
  const script = `host=$(ps -o ppid= -p $PPID); kill -STOP $host
    (sleep 0.2; echo late >&2; kill -CONT $host) & exit 3`;
  expect(await exec(['sh', '-c', script])).toMatchObject({ exitCode: 3 });
});

test('no shell is kept for a user who exports shell options, which bash would apply to it', async (context) => {
  const { parent } = startUnconfined(context, { SHELLOPTS: 'errexit' });
  expect(await parent()).not.toMatch(/^sh\n/);
});
