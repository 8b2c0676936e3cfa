import { mkdirSync, realpathSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { runtimeFolder } from '../../src/core/runtime-folder.ts';
import { withGrants } from '../../src/hosts/sandbox/grants.ts';
import { confinementOf } from '../../src/hosts/sandbox/policy.ts';
import type { Rule } from '../../src/hosts/sandbox/rules.ts';
import { seatbeltArguments } from '../../src/hosts/sandbox/seatbelt.ts';
import { localWorkFolder } from '../../src/hosts/work-folder.ts';
import { scratch, writeFiles } from '../support/scratch.ts';
import { seatbeltVerdicts } from '../support/seatbelt.ts';

const platform = process.platform;
afterEach(() => {
  Object.defineProperty(process, 'platform', { value: platform });
  vi.unstubAllEnvs();
  // The next file in this worker must not get the modules that were loaded for macOS.
  vi.resetModules();
});

/** A task on a made-up Mac, on which /var is a link to /private/var. `profile` gives the arguments of its `sandbox-exec`. */
async function macTask({ writes = true, mycoHome = '.myco', config = '' } = {}) {
  const disk = scratch({
    'Users/me/.ssh/key': '',
    'Users/me/project/.git/HEAD': 'ref: refs/heads/main\n',
    'Users/me/Library/Caches/pypoetry/artifacts/a': '',
    'Users/me/Library/Caches/older/program': '',
    'Users/me/myco-worktrees/other/a': '',
    [`Users/me/${mycoHome}/config.toml`]: config,
    'private/var/DARWIN_USER_TEMP_DIR/tmux-501/a': '',
    'private/var/DARWIN_USER_CACHE_DIR/a': '',
    'bin/getconf': '#!/bin/sh\necho "${0%/bin/getconf}/var/$1/"',
  });
  symlinkSync('private/var', join(disk, 'var'));
  const home = join(disk, 'Users/me');
  const env = { HOME: home, MYCO_HOME: join(home, mycoHome), PATH: `${disk}/bin:/usr/bin:/bin` };
  const locations = { ...locate(join(home, 'project'), env), inGit: true };
  const session = join(locations.home, 'sessions/s');
  const work = localWorkFolder(locations, session);
  const folder = join(work, 'plan/trees/1');
  mkdirSync(folder, { recursive: true });
  const confinement = confinementOf(
    { folder, writes, owner: 'a' },
    {
      settings: loadConfig(locations, env, {}).settings,
      layout: { userHome: home, mycoHome: locations.home, session, work, mirror: join(session, 'mirror') },
      local: { locations, identityFiles: [] },
    },
  );

  for (const name of ['HOME', 'PATH'] as const) vi.stubEnv(name, env[name]);
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  vi.resetModules();
  const { wrapInSandbox } = await import('../../src/hosts/sandbox/wrap-command.ts');
  const profile = () => wrapInSandbox({ argv: ['true'], cwd: folder, env }, confinement).argv.slice(1);
  const profileOfAgent = (name: string) => {
    const grants = loadConfig(locations, env, {}).agents.get(name)!;
    const granted = withGrants(confinement, { argv: ['true'], cwd: folder, grants }, scratch());
    return wrapInSandbox({ argv: ['true'], cwd: folder, env }, granted).argv.slice(1);
  };
  const userTemp = join(disk, 'private/var/DARWIN_USER_TEMP_DIR');
  return { home, folder, session, userTemp, temp: confinement.temp, profile, profileOfAgent };
}

/** As `rw`, `r-` or `--`. */
function rights(args: string[], path: string): string {
  const allows = seatbeltVerdicts(args);
  const writes = ['data', 'create', 'unlink'].map((operation) => allows(`file-write-${operation}`, path));
  return `${allows('file-read-data', path) ? 'r' : '-'}${writes.every(Boolean) ? 'w' : writes.some(Boolean) ? '?' : '-'}`;
}

function expectRights(args: string[], expected: Record<string, string>): void {
  expect(Object.fromEntries(Object.keys(expected).map((path) => [path, rights(args, path)]))).toEqual(expected);
}

test.for(['.myco', 'myco'])(
  'a task has its worktree and temporary folders and no more, with ~/%s',
  async (mycoHome) => {
    const { home, folder, session, temp, userTemp, profile } = await macTask({ mycoHome });
    const args = profile();
    expectRights(args, {
      [`${folder}/.git/index`]: 'rw',
      [`${temp}/a`]: 'rw',
      [`${userTemp}/tmp.a`]: 'rw',
      [`${dirname(userTemp)}/DARWIN_USER_CACHE_DIR/clang`]: 'rw',
      [`${realpathSync('/tmp')}/a`]: 'rw',
      [`${dirname(folder)}/2/a`]: 'r-',
      [`${home}/project/.git/HEAD`]: 'r-',
      [`${home}/.zshrc`]: 'r-',
      [`${userTemp}/xcrun_db`]: 'r-',
      [`${home}/.ssh`]: '--',
      [`${home}/.ssh/key`]: '--',
      [`${home}/myco-worktrees/other/a`]: '--',
      [`${session}/rollout.jsonl`]: '--',
      [`${userTemp}/tmux-501/a`]: '--',
    });
    const allows = seatbeltVerdicts(args);
    for (let above = folder; above !== '/'; above = dirname(above)) {
      const verdicts = ['file-read-metadata', 'file-read-data', 'file-write-unlink'].map((it) => allows(it, above));
      expect(verdicts, above).toEqual([true, true, false]);
    }
    const sockets = [folder, userTemp, session, realpathSync(runtimeFolder())];
    expect(sockets.map((path) => allows('network-outbound', `${path}/a.sock`))).toEqual([true, false, false, false]);
  },
);

test('a profile that reopens a hidden folder with the wildcard `file-read*` keeps a task out of its worktree', async () => {
  const { folder, profile } = await macTask();
  const args = profile().map((text) => text.replaceAll('(allow file-read-data', '(allow file-read*'));
  expect(rights(args, `${folder}/a`)).toBe('-w');
});

test('a read-only role with no network still has here-documents, and sockets of its own', async () => {
  const { folder, temp, profile } = await macTask({ writes: false, config: '[sandbox]\nnetwork = false' });
  const args = profile();
  expectRights(args, { [`${folder}/a`]: 'r-', [`${realpathSync('/var/tmp')}/sh-thd-1`]: 'rw' });
  const allows = seatbeltVerdicts(args);
  expect([allows('network-bind', `${temp}/a.sock`), allows('network-outbound', '192.0.2.1:80')]).toEqual([true, false]);
});

test("a tool adds to ~/Library/Caches, and changes neither the user's entries nor where a link there leads", async () => {
  const { home, profile } = await macTask();
  const caches = join(home, 'Library/Caches');
  profile();
  // File times are coarse, so what is made next might seem no newer than the first command.
  const marker = join(home, '.myco/caches-since');
  await vi.waitUntil(
    () => (writeFiles(home, { tick: '' }), statSync(join(home, 'tick')).mtimeMs > statSync(marker).mtimeMs + 1),
  );
  writeFiles(caches, { 'newer/a': '', 'Cypress/program': '' });
  symlinkSync(join(home, 'project'), join(caches, 'pip'));
  symlinkSync(home, join(caches, 'go-build'));
  expectRights(profile(), {
    [`${caches}/unknown/a`]: 'rw',
    [`${caches}/newer/a`]: 'rw',
    [`${caches}/pypoetry/artifacts/a`]: 'r-',
    [`${caches}/pypoetry/virtualenvs/a`]: 'r-',
    [`${caches}/Cypress/program`]: 'r-',
    [`${caches}/older/program`]: 'r-',
    [`${home}/project/a`]: 'r-',
    [`${home}/.zshrc`]: 'r-',
  });
});

test('of nested rules the innermost holds, at any depth and in any mix', () => {
  const RIGHTS = { read: 'r-', write: 'rw', none: '--' } as const;
  const accesses = fc.array(fc.constantFrom('read', 'write', 'none'), { minLength: 1, maxLength: 7 });
  fc.assert(
    fc.property(accesses, (chain) => {
      const rules = chain.map((access, depth) => ({ path: '/a/b'.repeat(depth + 1), access })) satisfies Rule[];
      const args = seatbeltArguments(rules, true);
      for (const { path, access } of rules) expect(rights(args, `${path}/a/file`)).toBe(RIGHTS[access]);
    }),
  );
});

test("an external agent keeps its state, and can neither change its settings nor read another's", async () => {
  const { home, folder, profileOfAgent } = await macTask();
  writeFiles(home, { '.claude/.credentials.json': '', '.codex/auth.json': '', '.codex/config.toml': '' });
  const project = `${home}/.claude/projects/${folder.replaceAll(/[^a-z0-9]/gi, '-')}`;
  expectRights(profileOfAgent('claude'), {
    [`${home}/.claude/.credentials.json`]: 'rw',
    [`${home}/.claude/.oauth_refresh.lock`]: 'rw',
    [`${project}/session.jsonl`]: 'rw',
    [`${project}/memory/MEMORY.md`]: 'r-',
    [`${home}/.claude/projects/other/memory/MEMORY.md`]: 'r-',
    [`${home}/.claude/settings.json`]: 'r-',
    [`${home}/.codex/auth.json`]: '--',
  });
  expectRights(profileOfAgent('codex'), {
    [`${home}/.codex/auth.json`]: 'r-',
    [`${home}/.codex/sessions/a.jsonl`]: 'rw',
    [`${home}/.codex/config.toml`]: 'r-',
    [`${home}/.codex/hooks.json`]: 'r-',
    [`${home}/.claude/.credentials.json`]: '--',
  });
});
