import { execFileSync } from 'node:child_process';
import { chmodSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reportSession } from '../../src/index.ts';
import { parseRun, plan, Project, type ProjectOptions } from '../support/project.ts';
import { calls, does, held, report } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const GATE = 'test ! -e broken';

/** A project whose `origin` is a bare repository, and a colleague's clone of that. */
async function withRemote(options: ProjectOptions) {
  const project = await Project.create(options);
  const [remote, clone] = [join(project.out, 'remote.git'), join(project.out, 'clone')];
  project.git('clone', '--quiet', '--bare', '.', remote);
  project.git('remote', 'add', 'origin', remote);
  const there = (...args: string[]) => project.git('-C', remote, ...args);
  const branch = () => there('for-each-ref', '--format=%(refname:short)', 'refs/heads/myco-*');
  const colleaguePushes = (name: string) => {
    project.git('clone', '--quiet', '--branch', branch(), remote, `${clone}-${name}`);
    const git = (...args: string[]) => project.git('-C', `${clone}-${name}`, ...args);
    writeFiles(`${clone}-${name}`, { [name]: 'theirs\n' });
    git('add', '.');
    git('-c', 'user.name=Kim', '-c', 'user.email=kim@myco.invalid', 'commit', '--quiet', '-m', `Add ${name}`);
    git('push', '--quiet');
    return git('rev-parse', 'HEAD');
  };
  return { project, remote, there, branch, colleaguePushes };
}

test('--pr pushes a branch and leaves the checkout alone; a retry builds on what others have pushed there', async () => {
  const second = held(does('echo off > dark.txt'));
  const text = plan(GATE, '# Lights: on & off', '- [ ] light: Make light\n  Fixes #7', '- [ ] dark: Make dark');
  const { project, there, branch, colleaguePushes } = await withRemote({
    files: { 'plan.md': `\uFEFF${text.replaceAll('\n', '\r\n')}` },
    script: {
      '/light': [does('env > "$OUT/env"; echo on > light.txt', 'Fixes #7, and closes #12. Ask @kim.')],
      '/dark': [calls(report('No.', 'failed')), second.step],
    },
  });
  project.write({ '.git/hooks/commit-msg': '#!/bin/sh\ngrep -qE "^(feat|chore): " "$1"\n' });
  chmodSync(join(project.dir, '.git/hooks/commit-msg'), 0o755);
  project.commit({ 'mine.txt': 'unpushed\n' });
  const key = join(project.out, 'key');
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const signing = { 'gpg.format': 'ssh', 'user.signingKey': key, 'commit.gpgSign': 'true' };
  for (const setting of Object.entries(signing)) project.git('config', ...setting);
  const [head, base] = [project.git('rev-parse', 'HEAD'), there('rev-parse', 'main')];
  const env = { GH_TOKEN: 'ghp_only_for_the_forge' };
  const run = parseRun(await project.run(['orchestrate', 'plan.md', '--pr', '--json'], { env }));

  expect([run.code, run.result.landed, run.statuses]).toEqual([1, false, { light: 'done', dark: 'failed' }]);
  expect(branch()).toMatch(/^myco-lights-on-off-\w{5}$/);
  expect(run.result.text).toContain(`Pushed to origin/${branch()}.`);
  expect(run.stderr).toContain('1 commit that origin/main lacks');
  expect([project.git('rev-parse', 'HEAD'), project.git('status', '--short')]).toEqual([head, '']);
  expect(there('rev-parse', 'main')).toBe(base);
  expect(there('show', `${branch()}:plan.md`)).toBe(
    project.read('plan.md').replace('[ ] light', '[x] light').trimEnd(),
  );
  expect(there('log', '--format=%B', branch())).toMatch(/^chore: tick.*Fixes #7, and refs #12\. Ask @\u2060kim/s);
  expect(there('cat-file', 'commit', branch())).toMatch(/BEGIN SSH SIGNATURE.*chore: tick/s);
  expect(project.sign('env')).not.toContain('GH_TOKEN');

  const before = colleaguePushes('before.txt');
  const retry = project.run(['retry', '--json']);
  await project.request('/dark', 1);
  const during = colleaguePushes('during.txt');
  second.release();
  expect(parseRun(await retry).code).toBe(0);
  expect(there('rev-list', branch()).split('\n')).toEqual(expect.arrayContaining([before, during]));
  expect(there('show', `${branch()}:plan.md`)).not.toContain('[ ]');
  expect(there('ls-tree', '--name-only', branch())).toMatch(/before.txt\ndark.txt\nduring.txt\nlight.txt/);
  expect((await project.run(['follow'])).stderr).toContain('only on GitHub');
});

test('a remote that is gone is refused before the run, and after it leaves a session that a resume pushes', async () => {
  const light = held(does('echo on > light.txt'));
  const { project, remote, there, branch } = await withRemote({
    plan: plan(GATE, '- [ ] light: Make light'),
    script: { '/light': [light.step] },
  });
  renameSync(remote, `${remote}.away`);
  for (const flags of [[], ['--check'], ['--no-merge'], ['--isolation', 'none']]) {
    const { code, stderr } = await project.run(['orchestrate', 'plan.md', '--pr', ...flags]);
    expect([code, stderr]).toEqual([
      2,
      expect.stringContaining(flags.length > 0 && flags[0] !== '--check' ? flags[0]! : 'origin'),
    ]);
  }
  expect([project.server.requests, project.sessions()]).toEqual([[], []]);
  expect(await project.command('orchestrate', 'plan.md', '--pr', '--overnight', '--dry-run')).toContain(
    'opens a pull request',
  );

  renameSync(`${remote}.away`, remote);
  const run = project.orchestrate('--pr');
  await project.request('/light', 0);
  renameSync(remote, `${remote}.away`);
  light.release();
  expect((await run).result).toMatchObject({ status: 'failed', resumable: true });
  renameSync(`${remote}.away`, remote);
  expect((await project.resume()).code).toBe(0);
  expect([there('show', `${branch()}:light.txt`), project.server.requests.length]).toEqual(['on', 1]);
  expect(project.read('plan.md')).toContain('[ ]');
});

test('a remote that stops answering is waited for, and a forge of unknown kind is named before the run', async () => {
  const light = held(does('echo on > light.txt'));
  const { project, remote, there, branch } = await withRemote({
    plan: '- [ ] light: Make light\n',
    script: { '/light': [light.step] },
  });
  const refuses = 'echo "ssh: connect to host code.example port 22: Connection refused" >&2; exit 255';
  const ssh = `#!/bin/sh\n[ -e "${project.out}/down" ] && { rm "${project.out}/down"; ${refuses}; }\neval "$2"\n`;
  writeFiles(project.out, { ssh });
  chmodSync(join(project.out, 'ssh'), 0o755);
  project.git('remote', 'set-url', 'origin', `code.example:${remote}`);
  const env = { GIT_SSH: join(project.out, 'ssh'), GIT_SSH_VARIANT: 'simple' };
  const running = project.run(['orchestrate', 'plan.md', '--pr'], { env });
  await project.request('/light', 0);
  writeFiles(project.out, { down: '' });
  light.release();
  const { code, stderr } = await running;
  expect(stderr).toMatch(/does not know what forge https:\/\/code.example is.*waiting for the forge/s);
  expect([code, there('show', `${branch()}:light.txt`)]).toEqual([0, 'on']);
});

test('GitLab gets its merge request by push options, and a later run of the plan is reminded of it', async () => {
  const url = 'https://gitlab.example/team/app/-/merge_requests/4';
  const { project, remote, there } = await withRemote({
    plan: '- [ ] light: Make light\n  - run: touch on\n',
    config: '[forge]\nkind = "gitlab"',
  });
  there('config', 'receive.advertisePushOptions', 'true');
  writeFiles(remote, { 'hooks/post-receive': `#!/bin/sh\nenv > "$OUT/options"\necho '  ${url}'\n` });
  chmodSync(join(remote, 'hooks/post-receive'), 0o755);
  expect((await project.orchestrate('--pr', '--overnight', '--no-review')).result.pullRequest).toEqual({
    url,
    number: 4,
  });
  expect(project.sign('options')).toContain('=merge_request.title=Make light\n');
  expect((await project.run(['orchestrate', 'plan.md', '--check'])).stderr).toContain(`has opened ${url}`);
});

test('with nothing merged, nothing is pushed, in the background too', async () => {
  const { project, branch } = await withRemote({ plan: '- [ ] light: Make light\n  - run: "false"\n' });
  await project.start(['orchestrate', 'plan.md', '--pr', '--detach']).ended;
  await expect
    .poll(async () => (await reportSession({ cwd: project.dir, env: project.env })).text)
    .toContain('there is no pull request');
  expect(branch()).toBe('');
});
