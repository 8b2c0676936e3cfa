import { expect, test } from 'vitest';
import { parseRun, plan, Project, type ProjectOptions } from '../support/project.ts';
import { bash, calls, does, says } from '../support/replies.ts';
import { writeFiles, type Files } from '../support/scratch.ts';

/* A fault of the world stops a run before any model call, with the line to add. `--check` and `myco plan` find the same. */

const TASK = '- [ ] a: A';
const front = (...lines: string[]) => `---\n${lines.join('\n')}\n---\n${TASK}\n`;

async function create(options: ProjectOptions, uncommitted: Files = {}) {
  const project = await Project.create({
    sandbox: '',
    ...options,
    files: { '.gitignore': '.env\nnode_modules\n', 'read.sh': 'cat .env', ...options.files },
  });
  project.write(uncommitted);
  return project;
}

test.each<[string, string, Files, RegExp]>([
  ['a missing program', front('verify: no-such-tool'), {}, /`no-such-tool` is not installed[^]*`setup: COMMAND`/],
  ["a missing program in a task's gate", `${TASK}\n  - verify: no-such-tool a`, {}, /`no-such-tool` is not installed/],
  [
    'a missing program in a hook',
    TASK,
    { '.git/hooks/pre-commit': '#!/bin/sh\nno-such-tool' },
    /pre-commit hook failed[^]*no-such-tool/,
  ],
  ['an ignored file that the output names', front('verify: . ./.env'), { '.env': '' }, /`copy: \[\.env\]`/],
  [
    'an ignored file that it does not',
    front('verify: grep -qs KEY .e*'),
    { '.env': 'KEY=1', 'notes.txt': '' },
    /`copy: \[\.env\]`/,
  ],
  [
    'a package that only the checkout has',
    front(`verify: node -e "require('left')"`),
    { 'node_modules/left/index.js': '' },
    /package left[^]*`setup:`/,
  ],
  ["an ignored file in a task's gate", `${TASK}\n  - verify: cat .env`, { '.env': '' }, /`copy: \[\.env\]`/],
  ['a failed setup', front('setup: exit 3'), {}, /The setup `exit 3` failed/],
  [
    'a sandbox denial',
    front('setup: mkdir "$HOME/tool"'),
    {},
    /sandbox refused a write[^]*`writable = \[".*\/tool"\]`/,
  ],
])('%s stops the run before any model call', async (_, source, uncommitted, said) => {
  const project = await create({ plan: source }, uncommitted);
  const { code, stderr, statuses } = await project.orchestrate();
  expect([code, statuses, project.server.requests, project.branches()]).toEqual([1, { a: 'pending' }, [], ['main']]);
  expect(stderr).toMatch(said);
});

test('a signer that does not work stops the run before any model call', async () => {
  const project = await create({ plan: TASK });
  project.git('config', 'commit.gpgSign', 'true');
  project.git('config', 'gpg.program', 'no-such-signer');
  expect((await project.orchestrate()).result.error).toMatchObject({
    code: 'CommitRejected',
    output: expect.stringContaining('no-such-signer'),
  });
});

test('a shared folder stops for a missing program too', async () => {
  const project = await create({ git: false, plan: front('verify: no-such-tool') });
  expect([(await project.orchestrate()).result.error?.hint, project.server.requests]).toEqual([
    expect.stringContaining('`setup: COMMAND`'),
    [],
  ]);
});

test('tests that are really red go to a worker, whatever lies ignored in the checkout', async () => {
  const project = await create(
    { plan: plan('echo "user: not found"; test -e a', TASK), script: { '/a': [does('touch a')] } },
    { '.env': '' },
  );
  expect([(await project.orchestrate()).code, project.merged()]).toEqual([0, ['a']]);
});

test('a gate that fails once on the base is called flaky, and no worker is told to mend it', async () => {
  const project = await Project.create({
    plan: plan('! mkdir "$OUT/failed"', TASK),
    script: { '/a': [does('touch a')] },
  });
  expect((await project.orchestrate()).stderr).toContain('so it is flaky');
  expect(project.requests('/a')[0]?.text).not.toContain('fails its checks');
});

/** Its one dependency is a folder, so npm needs no registry. */
const withTool = (dependency: string): Files => ({
  '.npmrc': 'offline=true\naudit=false\nfund=false\nupdate-notifier=false\n',
  'package.json': JSON.stringify({ scripts: { test: 'own-tool' }, devDependencies: { 'own-tool': dependency } }),
  'tool/package.json': JSON.stringify({ name: 'own-tool', version: '1.0.0', bin: 'run' }),
  'tool/run': '#!/bin/sh\n',
});

test('with no setup, the install is inferred, and the run says so', async () => {
  const project = await create({
    files: withTool('file:tool'),
    plan: front('verify: npm test'),
    script: { '/a': [does('touch a')] },
  });
  const { code, stderr } = await project.orchestrate();
  expect([code, project.git('show', '--name-only', '--format=')]).toEqual([0, 'a']);
  expect(stderr.match(/myco infers `npm install/g)).toHaveLength(1);
});

test.each<[string, Files, string]>([
  ['yarn', { 'package.json': '{"workspaces": []}', 'yarn.lock': '' }, 'install'],
  ['bun', { 'package.json': '{"workspaces": []}', 'bun.lock': '' }, 'install'],
  ['poetry', { 'pyproject.toml': '', 'poetry.lock': '' }, 'install'],
  ['mvn', { 'pom.xml': '' }, 'dependency:go-offline'],
  ['gradle', { 'build.gradle': '' }, 'dependencies'],
  ['bundle', { Gemfile: '' }, 'install'],
])('the install of %s is inferred, and runs before the gate', async (program, files, verb) => {
  const project = await create({ files, plan: front(`verify: ${program} test`) });
  const standIn = `#!/bin/sh\ncase "$*" in test) test -e installed;; *${verb}*) touch installed;; esac`;
  writeFiles(project.out, { [`bin/${program}`]: standIn });
  const env = { PATH: `${project.out}/bin:${project.env.PATH}` };
  const { code, stderr } = await project.run(['orchestrate', 'plan.md', '--check'], { env });
  expect(code, stderr).toBe(0);
  expect(stderr).toContain(`myco infers \`${program} `);
});

test('an inferred install that fails stops the run only if the gate needs it, and `setup: none` tries none', async () => {
  const project = await create({
    files: withTool('1.0.0'),
    plan: front('verify: npm test'),
    script: { '/a': [does('touch a')] },
  });
  const failed = await project.orchestrate();
  expect([failed.result.error?.code, project.server.requests]).toEqual(['SetupFailed', []]);
  expect(failed.result.error?.hint).toContain('myco inferred that command');
  expect((await project.orchestrate('--setup', 'none')).stderr).toMatch(
    /^(?![^]*infers)[^]*`own-tool` is not installed/,
  );
  const passed = await project.orchestrate('--verify', 'node -e 0');
  expect([passed.code, passed.stderr]).toEqual([0, expect.stringContaining('The gate passes without it')]);
});

test('a gate that only the inferred install makes fail runs without it', async () => {
  const project = await create({
    files: withTool('file:tool'),
    plan: plan('node -e 0 && test ! -e node_modules', TASK),
    script: { '/a': [does('touch a')] },
  });
  expect(await project.orchestrate()).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('passes without the inferred setup'),
  });
});

test('copied packages will do until a task changes the manifest', async () => {
  const project = await create(
    {
      files: withTool('file:tool'),
      plan: front(
        'copy: [node_modules/**]',
        'verify: node -e 0 && test -e node_modules/old -a ! -e a -o -e node_modules/own-tool',
      ),
      script: { '/a': [does('touch a; echo >> package.json')] },
    },
    { 'node_modules/old': '' },
  );
  expect((await project.orchestrate('--attempts', '1')).code).toBe(0);
});

test("a new project's setup may fail until its first task has made the manifest", async () => {
  const project = await create({
    plan: front('setup: node -e "require(\'./package.json\')"'),
    script: { '/a': [does('echo {} > package.json')] },
  });
  expect([(await project.orchestrate()).code, project.merged()]).toEqual([0, ['a']]);
});

test('--check passes a sound plan with no key, runs no task, and leaves nothing behind', async () => {
  const project = await create({
    plan: `${front('setup: touch ready', 'verify: test -e ready')}  - verify: test -e a\n- [ ] b: B\n  - run: exit 1`,
  });
  const { code, stdout } = await project.run(['orchestrate', 'plan.md', '--check'], { env: { LAB_KEY: undefined } });
  expect([code, stdout]).toEqual([0, expect.stringContaining('plan.md is ready to run, with 2 tasks')]);
  expect([project.sessions(), project.branches(), project.git('status', '--porcelain')]).toEqual([
    [],
    ['main'],
    '?? plan.md',
  ]);
});

test.each<[string, string, Files, string]>([
  ['a red gate', front('verify: "false"'), {}, 'The gate `false` failed'],
  ["a task's gate that needs an ignored file", `${TASK}\n  - verify: sh read.sh`, { '.env': '' }, 'copy: [.env]'],
  ['a hook that always fails', TASK, { '.git/hooks/pre-commit': '#!/bin/sh\necho never; exit 1' }, 'never'],
  [
    'an included plan whose setup fails',
    `${TASK}\n  - plan: inner.md`,
    { 'inner.md': front('setup: exit 3') },
    'exit 3',
  ],
])('--check exits 2 for %s', async (_, source, uncommitted, said) => {
  const project = await create({ plan: source }, uncommitted);
  const { code, stderr, result } = parseRun(await project.run(['orchestrate', 'plan.md', '--check', '--json']));
  expect([code, result.status, stderr, project.server.requests]).toEqual([
    2,
    'failed',
    expect.stringContaining(said),
    [],
  ]);
});

test('a planner tries commands in a scratch worktree, and hears how its draft fails', async () => {
  const good = plan('true', TASK);
  const project: Project = await create({
    script: {
      '/': [
        () => calls(bash(`touch tried && ls; touch '${project.dir}/sneaky'`)),
        says(plan('no-such-tool', TASK)),
        says(good),
      ],
    },
  });
  expect(await project.command('plan', 'Goal')).toBe(good);
  const [first, second, third] = project.requests('/');
  for (const words of [
    'sandbox',
    '`copy',
    '`protect',
    '`order',
    '`run',
    '`plan',
    '`timeout',
    '`budget',
    '`role`',
    '`model`',
    '`host`',
  ])
    expect(first?.system).toContain(words);
  expect([second?.news, third?.news]).toEqual([
    expect.stringContaining('tried'),
    expect.stringContaining('`no-such-tool` is not installed'),
  ]);
  expect([project.git('status', '--porcelain'), project.branches()]).toEqual(['', ['main']]);
});

test('a draft that the planner stands by is given, with a warning', async () => {
  const red = plan('false', TASK);
  const project = await create({ script: { '/': [says(red), says(red)] } });
  expect(await project.run(['plan', 'Goal'])).toMatchObject({
    code: 0,
    stdout: red,
    stderr: expect.stringContaining('does not pass `--check`'),
  });
});
