import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, type TestContext } from 'vitest';
import { textOf } from '../../src/core/messages.ts';
import type { Edit } from '../../src/hosts/protocol.ts';
import { startMachines } from '../support/host.ts';
import { needs } from '../support/processes.ts';
import { scratch } from '../support/scratch.ts';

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
  const odd = `it's "$HOME" \`x\` \\n %s é\u0081 ☃\n;`;
  expect((await exec(['printf', '%s|', odd, '', '-n'])).stdout).toBe(`${odd}||-n|`);
  for (const stdin of [odd, `\0a\0\0${odd}\0`, 'x'.repeat(500_000)])
    expect((await exec(['cat'], { stdin })).stdout).toBe(stdin);
  expect((await exec(['cat'])).stdout).toBe('');
  expect(await sh('printf out; printf err >&2; exit 7')).toMatchObject({ exitCode: 7, stdout: 'out', stderr: 'err' });
  expect(await exec(['no-such-program'])).toMatchObject({ exitCode: 127 });
  expect(await namespace()).toBe(first);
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
