import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { locate } from '../../src/config/locations.ts';
import { configSchema } from '../../src/config/schema.ts';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { useCheckout } from '../../src/hosts/sandbox/checkout-users.ts';
import { Sandbox } from '../../src/hosts/sandbox/sandbox.ts';
import { confinementOf } from '../../src/hosts/sandbox/policy.ts';
import { wrapInSandbox } from '../../src/hosts/sandbox/wrap-command.ts';
import { needs } from '../support/processes.ts';
import { scratch } from '../support/scratch.ts';

beforeEach((context) => needs('bwrap', context));

const SET_UP = `git config --global user.name A; git config --global user.email a@a.example
git config --global protocol.file.allow always
for name in lib main; do git init -q $name; git -C $name commit -q --allow-empty -m a; done
cd main; mkdir -p src tools/hooks; git config core.hooksPath tools/hooks
git submodule -q add ../lib deps/lib; git commit -qm b; git worktree add -q ../linked; mkdir ../plain
mkdir ~/.ssh ~/.aws; touch ~/.ssh/key ~/.aws/credentials`;

/** Opens the checkout around `folder` as a chat does. `succeeding` gives those of its commands that the sandbox lets through. */
function open(folder: string, opensCheckout = true, unwritable: string[] = []) {
  const home = scratch();
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1' };
  vi.stubEnv('HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  execFileSync('sh', ['-ec', SET_UP], { cwd: home, env, stdio: 'pipe' });
  const locations = locate(join(home, folder), env);
  const session = join(locations.home, 'session');
  const layout = { userHome: home, mycoHome: locations.home, session, work: join(session, 'work'), mirror: session };
  const denied = { unreadable: [], unwritable: unwritable.map((path) => join(home, path)) };
  const scope = { folder: locations.cwd, writes: true, owner: '/', opensCheckout, sharesCheckout: true, denied };
  const local = { locations, identityFiles: [] };
  const confinement = confinementOf(scope, { settings: configSchema.parse({}), layout, local });
  const openAgain = () => useCheckout(confinement.checkout!, locations.home);
  const succeeding = (commands: string[]) => {
    const script = 'for each; do sh -ec "$each" > /dev/null 2>&1 && echo "$each"; done';
    const command = wrapInSandbox(
      { argv: ['sh', '-c', script, 'sh', ...commands], cwd: locations.cwd, env },
      confinement,
    );
    const { stdout, stderr } = spawnSync(command.argv[0], command.argv.slice(1), { ...command, encoding: 'utf8' });
    return `${stdout}${stderr}`.split('\n').filter(Boolean);
  };
  return { home, env, locations, succeeding, leave: openAgain(), openAgain };
}

const COMMIT = ['echo a > a; git add a; git commit -m a', 'git switch -c b; git stash; git tag t; git gc'];
const IN_ANY_REPOSITORY = [
  'git config alias.a b',
  'git config --global alias.a b',
  'touch "$(git rev-parse --git-common-dir)/hooks/pre-commit"',
  'echo a > "$(git rev-parse --git-dir)/commondir"',
  'echo a > "$(git rev-parse --git-dir)/config.worktree"',
  'cd "$(git rev-parse --show-toplevel)"; mv .git old',
  ...['.myco', '.claude', '.codex'].map((name) => `mkdir -p ${name}; touch ${name}/config.toml`),
  'touch ~/a',
];
const IN_SUBFOLDER = [
  'touch ../tools/hooks/pre-commit',
  'mv ../tools ../other',
  'git init .',
  'git -C ../deps/lib config alias.a b',
  'touch ../.git/modules/deps/lib/hooks/pre-commit',
  'echo a > ../deps/lib/.git',
  'echo a > ../.git/worktrees/linked/commondir',
];

test.each([
  [
    'main/src',
    [...COMMIT, 'touch ../b', 'git -C ../deps/lib commit --allow-empty -m a'],
    [...IN_ANY_REPOSITORY, ...IN_SUBFOLDER],
  ],
  ['linked', COMMIT, [...IN_ANY_REPOSITORY, 'touch ../main/a']],
  ['main/deps/lib', [...COMMIT, 'touch c; git stash -u; git clean -fd'], IN_ANY_REPOSITORY],
  ['plain', ['touch a'], ['git init', 'touch ../a']],
  ['.', ['touch a'], ['git config --global alias.a b', 'mkdir -p .config/git', 'touch .myco/config.toml']],
])(
  'the root of a chat in %s does its work, and cannot change what git or an agent obeys',
  (folder, work, forbidden) => {
    expect(open(folder).succeeding([...work, ...forbidden])).toEqual(work);
  },
);

test("a child in the root's folder cannot do what the root may not, or commit", () => {
  expect(open('main', false).succeeding(['touch b', 'git add b', ...IN_ANY_REPOSITORY])).toEqual(['touch b']);
});

test('the last chat to leave a checkout removes its placeholders', () => {
  const { home, succeeding, leave, openAgain } = open('main');
  const list = () => ['main', 'main/.git'].map((folder) => readdirSync(join(home, folder)));
  const [before, leaveToo] = [list(), openAgain()];
  succeeding([]);
  leave();
  expect(existsSync(join(home, 'main/.git/commondir'))).toBe(true);
  leaveToo();
  expect(list()).toEqual(before);
});

test('the last chat to leave also tidies after a chat in another folder', () => {
  const { home, locations, succeeding, leave } = open('main/src');
  const { project } = locations;
  const leaveToo = useCheckout({ project, cwd: project, isRoot: true }, locations.home);
  succeeding([]);
  leave();
  expect(readdirSync(join(home, 'main/src'))).toContain('.git');
  leaveToo();
  expect(readdirSync(join(home, 'main/src'))).toEqual([]);
});

test('a chat that ran no command tidies after one that crashed', async () => {
  const { home, locations, succeeding } = open('main');
  succeeding([]);
  execFileSync('sh', ['-c', 'for mark in .git-*/[0-9]*; do mv "$mark" "${mark%/*}/$$-dead"; done'], {
    cwd: join(locations.home, 'open-checkouts'),
  });
  const settings = configSchema.parse({});
  await new Sandbox({ settings, locations, identityFiles: [], isChat: true, warnOnce: vi.fn() }).close();
  expect(existsSync(join(home, 'main/.git/commondir'))).toBe(false);
});

test("myco's git does not obey a folder that the root has dressed as a bare repository", async () => {
  const { env, locations, succeeding } = open('main/src');
  const dress = ['git init --bare /tmp/b; cp -r /tmp/b/* .; git config -f config planted.by root'];
  expect(succeeding(dress)).toEqual(dress);
  const git = gitWithoutHost(locations.cwd, env);
  const asked = [git, git.withoutHooks()].map((each) => each.query(['config', 'planted.by']));
  expect(await Promise.all(asked)).toEqual(['root', undefined]);
});

test('a link among the submodules opens no other repository', () => {
  const { succeeding } = open('linked');
  const link = ['cd ../main/.git/worktrees/linked; mkdir modules; ln -s ~/lib/.git modules/a'];
  expect([succeeding(link), succeeding(['touch ~/lib/.git/a'])]).toEqual([link, []]);
});

test('a guard against changes shows nothing that is hidden, and a link in its place opens nothing', () => {
  const { home, env, succeeding } = open('main', true, ['.aws', '.aws/credentials', 'main/src']);
  // git keeps the folder of a submodule that is gone.
  rmSync(join(home, 'main/deps'), { recursive: true });
  env.PATH += `:${home}/main/bin`;
  const links = ['ln -s ~/.ssh/key .envrc; ln -s ~/.ssh/key bin; mkdir deps; ln -s ~/plain deps/lib'];
  expect(succeeding(links)).toEqual(links);
  expect(succeeding(['cat .envrc', 'cat ~/.aws/credentials', 'touch ~/plain/a', 'touch src/a'])).toEqual([]);
});

test('a link that the root left on PATH shows no secret to another agent', () => {
  const { home, env, succeeding } = open('main/src', false);
  symlinkSync(join(home, '.ssh/key'), join(home, 'main/bin'));
  env.PATH += `:${home}/main/bin`;
  expect(succeeding(['cat ~/.ssh/key'])).toEqual([]);
});

test('a program is found through a link that the sandbox hides', () => {
  const { home, env, succeeding } = open('main');
  const link = join(scratch(), 'shell');
  symlinkSync(join(home, 'plain'), link);
  writeFileSync(join(link, 'tool'), '#!/bin/sh\n', { mode: 0o755 });
  env.PATH += `:${link}`;
  expect(succeeding(['tool'])).toEqual(['tool']);
});
