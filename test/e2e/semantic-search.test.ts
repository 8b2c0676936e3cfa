import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import type { Findings } from '../../src/internal.ts';
import { REPOSITORY } from '../support/build.ts';
import { needsModel, startHub, vectorsIn, WITH_MODEL } from '../support/embedding-model.ts';
import { plan, Project } from '../support/project.ts';
import { call, calls, held, report } from '../support/replies.ts';

const FILES = {
  'auth.py': 'def check_password(user, password):\n    return bcrypt.verify(password, user.hash)\n',
  'retry.ts':
    'export function retryWithBackoff(request, maxAttempts) {\n  // Waits longer after each network failure.\n}\n',
  'billing.md': 'Invoices are charged to the credit card on file each month.\n',
  'thumbs.go': 'func ResizeImage(img Image, width int, height int) Image\n',
  'pets.md': 'Puppies need daily walks and a bowl of kibble.\n',
  'backup.sh': '# Dump the postgres database every night and upload the archive.\n',
};
const ANSWERS = {
  'login credentials validation': 'auth.py',
  'try again when connection drops': 'retry.ts',
  'how customers pay': 'billing.md',
  'make photos smaller': 'thumbs.go',
  'feeding my dog': 'pets.md',
  'saving copies from SQL storage': 'backup.sh',
};

const wordsOf = (text: string): string[] =>
  text
    .replace(/(?=[A-Z][a-z])/g, ' ')
    .toLowerCase()
    .match(/[a-z]+/g) ?? [];
const stampsIn = (home: string) =>
  vectorsIn(home).map((file) => `${file} ${statSync(file).ino} ${statSync(file).mtimeMs}`);

test('a worker finds answers that share no word with its queries, embeds nothing twice, and changes are watched', async (context) => {
  needsModel(context);
  for (const [query, name] of Object.entries(ANSWERS)) {
    const inAnswer = wordsOf(`${name} ${FILES[name as keyof typeof FILES]}`);
    expect(wordsOf(query).filter((word) => inAnswer.includes(word))).toEqual([]);
  }
  const last = held(calls(report()));
  const project = await Project.create({
    files: FILES,
    config: WITH_MODEL,
    script: {
      '/a': [
        calls(
          call('bash', { command: 'pwd' }),
          ...Object.keys(ANSWERS).map((query) => call('search', { query, mode: 'semantic' })),
        ),
        last.step,
      ],
    },
  });
  await project.command('index', 'add');
  const before = stampsIn(project.home);
  expect(before).toHaveLength(7);

  project.write({ 'plan.md': plan('true', '- [ ] a: Look') });
  const run = project.orchestrate();
  const [worktree = '', ...said] = (await project.request('/a', 1)).results.map(({ text }) => text.trim());
  expect(said.map((text) => /^(.*):1-\d \(cosine 0\.\d\d\)/.exec(text)?.[1])).toEqual(Object.values(ANSWERS));
  expect(stampsIn(project.home)).toEqual(before);

  cpSync(join(project.dir, '.git/HEAD'), join(worktree, 'new.txt'));
  await expect.poll(() => vectorsIn(project.home).length).toBe(8);
  last.release();
  await run;
});

test('the model is downloaded once, with progress, and a failure gives no results', async (context) => {
  needsModel(context);
  const hub = await startHub();
  const project = await Project.create({ files: FILES });
  const run = (...args: string[]) => project.run(args, { env: { HF_ENDPOINT: hub.url } });
  const search = () => run('search', 'feeding my dog', '--mode', 'semantic', '--json');

  hub.fault = 'refuses';
  expect(await run('index', 'add')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/answered 503[^]*search\.model_dir/),
  });
  hub.fault = 'hangs up';
  expect(await search()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^{"type":"error".*could not be downloaded/),
  });

  hub.fault = undefined;
  const { stdout, stderr } = await search();
  expect(stderr).toMatch(/Downloading Xenova\/all-MiniLM-L6-v2: (\S+) of \1 MB[^]*7 of 7 passages/);
  expect((JSON.parse(stdout) as Findings).hits[0]).toMatchObject({ path: 'pets.md', score: expect.any(Number) });
  expect(hub.served.filter((name) => name === 'tokenizer.json')).toHaveLength(1);
});

test('a global install says how to add the runtime, and finds it beside itself', async () => {
  const project = await Project.create({ config: '[search]\nmodel_dir = "~/empty"' });
  const modules = join(project.out, 'lib', 'node_modules');
  const install = (name: string, into: string) => {
    mkdirSync(dirname(join(into, name)), { recursive: true });
    symlinkSync(join(REPOSITORY, 'node_modules', name), join(into, name));
  };
  for (const part of ['dist', 'package.json'])
    cpSync(join(REPOSITORY, part), join(modules, 'myco', part), { recursive: true });
  for (const name of Object.keys(manifest.dependencies)) install(name, join(modules, 'myco', 'node_modules'));
  const myco = (...args: string[]) =>
    spawnSync(process.execPath, [join(modules, 'myco/dist/myco.js'), ...args], {
      cwd: project.dir,
      env: project.env,
      encoding: 'utf8',
    });

  expect(myco('index', 'add').status).toBe(0);
  expect(myco('search', 'project', '--mode', 'semantic')).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('npm install --global --ignore-scripts onnxruntime-web@'),
  });
  install('onnxruntime-web', modules);
  expect(myco('search', 'project', '--mode', 'semantic').stderr).toContain(
    `The model in ${project.out}/empty cannot be loaded`,
  );
});
