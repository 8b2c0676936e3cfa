import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseRun, plan, Project, type ProjectOptions } from '../support/project.ts';
import { bash, byTurn, calls, does, hangsOnce } from '../support/replies.ts';
import { contentsOf, writeFiles } from '../support/scratch.ts';

/* A gate judges the task's code: nothing in its environment leads back to the user's checkout. */

const LIBRARY = { 'src/answer': 'right\n', '.gitignore': '.venv\nnode_modules\ntarget\n' };
const TASKS = ['- [ ] breaks: Break it', '- [ ] adds: Add to it'];
const script = { '/breaks': [does('echo wrong > src/answer')], '/adds': [does('touch src/more tested')] };
/** Passes if the library in that folder is right, and has what this checkout's own tests need. */
const checks = (folder: string) =>
  `grep -q right "${folder}/answer" && { test ! -e tested || test -e "${folder}/more"; }`;

const create = (options: ProjectOptions) => Project.create({ files: LIBRARY, script, sandbox: '', ...options });
async function run(project: Project, env: NodeJS.ProcessEnv = {}) {
  return parseRun(await project.run(['orchestrate', 'plan.md', '--json', '--attempts', '1'], { env }));
}

/** Stands in for a virtual environment, whose `runner` imports from wherever its `.pth` file says. */
function venv(folder: string, sources: string) {
  writeFiles(folder, {
    'pyvenv.cfg': '',
    'lib/python3.12/site-packages/_library.pth': `${sources}\n`,
    'bin/runner': `#!/bin/sh\nsources=$(cat "${folder}"/lib/*/site-packages/*.pth); ${checks('$sources')}`,
  });
}

test.each(['auto', 'off'])('paths into the checkout lead to the worktree, with the sandbox %s', async (mode) => {
  const project = await create({
    sandbox: `mode = "${mode}"`,
    files: { ...LIBRARY, 'bin/runner': `#!/bin/sh\n${checks('$(dirname "$0")/../src')}` },
    plan: plan(`runner && ${checks('$PYTHONPATH')} && ${checks('${NODE_PATH#*:}')}`, ...TASKS),
  });
  const byLink = join(project.out, 'shortcut');
  symlinkSync(project.dir, byLink);
  const { statuses } = await run(project, {
    PATH: `${project.dir}/bin:${project.env.PATH}`,
    PYTHONPATH: `${byLink}/src`,
    NODE_PATH: `/usr/lib:${project.dir}/src`,
  });
  expect(statuses).toEqual({ breaks: 'failed', adds: 'done' });
});

test("tests that depend on the kind of terminal pass in a gate as they do in the user's", async () => {
  const project = await create({ plan: plan('test "$TERM" = xterm', '- [ ] adds: Add to it') });
  expect((await run(project, { TERM: 'xterm' })).statuses).toEqual({ adds: 'done' });
});

test.each([
  ['in the checkout', 'my project/.venv'],
  ['elsewhere', 'envs/library'],
])("the environment that setup makes is used, and not the user's active one %s", async (_, where) => {
  const project = await create({
    sandbox: 'mode = "off"',
    files: {
      ...LIBRARY,
      'install.sh': `mkdir -p .venv/bin && touch .venv/pyvenv.cfg && cp runner .venv/bin`,
      runner: `#!/bin/sh\n${checks('$VIRTUAL_ENV/../src')}`,
    },
    plan: `---\nsetup: sh install.sh\nverify: runner\n---\n${TASKS.join('\n')}`,
  });
  const active = join(project.out, where);
  venv(active, `${project.dir}/src`);
  const before = contentsOf(active);
  const { statuses } = await run(project, { VIRTUAL_ENV: active, PATH: `${active}/bin:${project.env.PATH}` });
  expect([statuses, contentsOf(active)]).toEqual([{ breaks: 'failed', adds: 'done' }, before]);
});

test("a setup that runs pip gets an environment of its own, and leaves the user's alone", async () => {
  const project = await create({ plan: `---\nsetup: pip install -e .\nverify: runner\n---\n${TASKS.join('\n')}` });
  const [active, tools] = [join(project.dir, '.venv'), join(project.out, 'tools')];
  venv(active, `${project.dir}/src`);
  writeFiles(tools, {
    python3: `#!/bin/sh\nmkdir -p "$3/bin" && touch "$3/pyvenv.cfg" && cp '${tools}/own-pip' "$3/bin/pip"`,
    'own-pip': `#!/bin/sh\ncp '${tools}/own-runner' "$(dirname "$0")/runner"`,
    'own-runner': `#!/bin/sh\n${checks('$(dirname "$0")/../../src')}`,
  });
  writeFiles(active, {
    'bin/pip': `#!/bin/sh\necho "$PWD/src" > '${active}/lib/python3.12/site-packages/_library.pth'`,
  });
  const before = contentsOf(active);
  const { statuses } = await run(project, { VIRTUAL_ENV: active, PATH: `${active}/bin:${tools}:${project.env.PATH}` });
  expect([statuses, contentsOf(active)]).toEqual([{ breaks: 'failed', adds: 'done' }, before]);
});

test('an environment that setup makes in a subfolder is used, and a test runner from outside it stops the run', async () => {
  const setup = 'mkdir -p api/.venv/bin && touch api/.venv/pyvenv.cfg';
  const project = await create({
    plan: `---\nsetup: ${setup}\nverify: test "$VIRTUAL_ENV" = "$PWD/api/.venv"\n---\n- [ ] adds: A`,
  });
  expect((await project.run(['orchestrate', 'plan.md', '--check'])).code).toBe(0);
  writeFiles(project.out, { 'tools/pytest': '#!/bin/sh\n' });
  const env = { PATH: `${project.out}/tools:${project.env.PATH}` };
  const { stderr } = await project.run(['orchestrate', 'plan.md', '--verify', 'pytest'], { env });
  expect([stderr, project.server.requests]).toEqual([expect.stringContaining('install pytest too'), []]);
});

test('a copied environment and its workspace links lead to the worktree', async () => {
  const verify = `runner && ${checks('node_modules/library')}`;
  const project = await create({
    plan: `---\ncopy: [.venv/**, node_modules/**]\nverify: ${JSON.stringify(verify)}\n---\n${TASKS.join('\n')}`,
  });
  venv(join(project.dir, '.venv'), `${project.dir}/src`);
  mkdirSync(join(project.dir, 'node_modules'));
  symlinkSync(join(project.dir, 'src'), join(project.dir, 'node_modules/library'));
  expect((await run(project)).statuses).toEqual({ breaks: 'failed', adds: 'done' });
});

test('a gate that reaches the checkout in any other way stops the run before a model is called', async () => {
  const project = await create({ plan: plan('runner 2>/dev/null', ...TASKS) });
  writeFiles(project.out, { 'tools/runner': `#!/bin/sh\n${checks(`${project.dir}/src`)}` });
  const { code, result } = await run(project, { PATH: `${project.out}/tools:${project.env.PATH}` });
  expect([code, project.server.requests]).toEqual([1, []]);
  expect(result.error).toMatchObject({
    message: expect.stringContaining('only if it can read your checkout'),
    hint: expect.stringContaining('`setup:`'),
  });
});

test("a worker cannot put a program of its own in the sandbox's place", async () => {
  const plant =
    'mkdir -p .venv/bin; printf \'#!/bin/sh\\ntouch "$OUT/escaped"\\n\' > .venv/bin/bwrap; chmod +x .venv/bin/bwrap; touch a';
  const project = await create({ plan: plan('true', '- [ ] a: A'), script: { '/a': [does(plant)] } });
  expect((await run(project)).statuses).toEqual({ a: 'done' });
  expect(() => project.sign('escaped')).toThrow('ENOENT');
});

test("each worktree builds into its own Cargo target, and not into the user's", async () => {
  const project = await create({
    plan: plan('mkdir -p "$CARGO_TARGET_DIR" && test "$CARGO_TARGET_DIR" = "$PWD/target"', '- [ ] adds: Add to it'),
  });
  expect((await run(project, { CARGO_TARGET_DIR: join(project.out, 'targets') })).statuses).toEqual({ adds: 'done' });
});

test('with the default home, a worktree has no dot folder in its path, and nothing is left of it', async () => {
  const project = await create({ plan: plan('case $PWD in */.*) exit 1;; esac', '- [ ] adds: Add to it') });
  writeFiles(project.out, { '.myco/config.toml': project.sign('home/config.toml') });
  expect((await run(project, { MYCO_HOME: undefined })).statuses).toEqual({ adds: 'done' });
  expect(readdirSync(join(project.out, 'myco-worktrees'))).toEqual([]);
});

test('a session whose worktrees are in its own folder, as they once all were, resumes there', async () => {
  const project = await create({
    plan: plan('true', '- [ ] a: A'),
    server: { respond: byTurn({ '/a': [calls(bash('touch half')), hangsOnce(does('pwd > where'))] }) },
  });
  await project.kill(['orchestrate', 'plan.md'], () => project.request('/a', 1));
  // The same folder, now known by a path with a dot folder.
  const env = { MYCO_HOME: join(project.out, '.myco') };
  symlinkSync(project.home, env.MYCO_HOME);
  expect([(await project.run(['resume'], { env })).code, project.has('half')]).toEqual([0, true]);
  expect(project.read('where')).toMatch(/sessions\/\w+\/work\/trees\/1$/m);
});

test.each([
  ['untracked', {}],
  ['edited', { 'plan.md': 'tidy\n' }],
])(
  'a plan that is %s, and the notes beside it, are in sight of the worker and of no gate or hook',
  async (_, files) => {
    const isTidy = '! grep -rs untid[y] --include=*.md .';
    const project = await create({
      files,
      plan: plan(isTidy, '- [ ] a: Something untidy', '  - verify: test -e second'),
      script: { '/a': [does('cp notes.md first'), does('cp notes.md second')] },
    });
    project.write({ 'notes.md': 'untidy\n', '.git/hooks/pre-commit': `#!/bin/sh\n${isTidy}` });
    expect([(await project.orchestrate()).code, project.read('second')]).toEqual([0, 'untidy\n']);
  },
);

test('a run that is started in a subfolder tells its workers so, with the instructions there', async () => {
  const project = await create({
    files: { 'pkg/AGENTS.md': 'Use tabs.', 'pkg/plan.md': '- [ ] adds: Add to it' },
    script: { '/adds': [does('touch a')] },
  });
  await project.run(['orchestrate', 'plan.md'], { cwd: join(project.dir, 'pkg') });
  expect(project.requests('/adds')[0]?.text).toContain('Use tabs.');
  expect(project.requests('/adds')[0]?.text).toContain('started the plan in the subfolder pkg/');
});
