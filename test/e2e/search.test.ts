import { existsSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import type { Findings } from '../../src/internal.ts';
import { SearchEngine, type Searcher } from '../../src/search/engine.ts';
import { localShell } from '../../src/search/live/shell.ts';
import { RegisteredFolders } from '../../src/search/registered-folders.ts';
import { searchTool as tool } from '../../src/tools/search.ts';
import { REPOSITORY } from '../support/build.ts';
import { startSshd } from '../support/host.ts';
import { processesWith } from '../support/process-table.ts';
import { isRunning, needs } from '../support/processes.ts';
import { KEY, plan, Project } from '../support/project.ts';
import { bash, call, calls, held, never, report, says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const FILES = {
  '.gitignore': 'built/\n',
  '.github/notes.md': 'walrus\n',
  'src/cart.ts': 'export class Cart {\n  grandTotal(): number {\n    return 0; // walrus --version\n  }\n}\n',
  'src/use.ts': 'new Cart().grandTotal();\n',
  'src/made/api.ts': 'function grandTotal() {} // walrus\n',
  'docs/zoo.md': 'The walrus and the other walrus.\n',
};
const IGNORE = '[search]\nignore = ["src/made"]\nmodel_dir = "none"';
const SECRET = 'hunter9f3b';

const search = (mode: string, query: string, more: object = {}) => call('search', { mode, query, ...more });
const register = (path: string) => call('search', { index: 'add', path });
const saidTo = (project: Project, agent: string) =>
  project.requests(agent).flatMap(({ results }) => results.map(({ text }) => text));
const searchProcesses = ({ out }: Project) =>
  processesWith('OUT', out).filter(({ command }) => command.includes('dist/search.js'));

async function found(project: Project, ...args: string[]): Promise<string[]> {
  const { hits } = JSON.parse(await project.command('search', '--json', ...args)) as Findings;
  return hits.map(({ path, line }) => (line ? `${path}:${line}` : path));
}

test('the tool costs a request under 800 bytes', () => {
  expect(JSON.stringify(tool.spec()).length).toBeLessThan(800);
});

test('text, files and symbols skip what git and the config ignore, and a query stays text', async () => {
  const project = await Project.create({ files: FILES, config: IGNORE });
  project.write({ 'built/cart.ts': 'class Cart {} // walrus\n', '-odd name.txt': 'Walrus\n' });
  expect(await found(project, 'walrus')).toEqual([
    '-odd name.txt:1',
    '.github/notes.md:1',
    'docs/zoo.md:1',
    'src/cart.ts:3',
  ]);
  expect(await found(project, 'Walrus', '--path=-odd name.txt')).toEqual(['-odd name.txt:1']);
  expect(await found(project, '--', '--version')).toEqual(['src/cart.ts:3']);
  expect(await found(project, '$(touch made)')).toEqual([]);
  expect(project.has('made')).toBe(false);
  expect(await found(project, 'srcrt', '--mode', 'files')).toEqual(['src/cart.ts']);
  expect(await found(project, '*.ts', '--mode', 'files')).toEqual(['src/cart.ts', 'src/use.ts']);
  expect(await found(project, 'total', '--mode', 'symbols')).toEqual(['src/cart.ts:2']);
  expect(await project.run(['search', '--mode', 'symbols'], { cwd: join(project.dir, 'src') })).toMatchObject({
    stdout: 'cart.ts:1: [class Cart] export class Cart {\ncart.ts:2: [method Cart.grandTotal] grandTotal(): number {\n',
  });
});

test.each([
  [['search', 'f('], 'unclosed group'],
  [['search', 'x', '--path', 'nowhere'], 'is not a file or folder'],
  [['search', '--mode', 'symbols', '--path', 'README.md'], 'There is no parser'],
  [['search', 'x', '--mode', 'indexed'], 'myco index add'],
  [['index', 'drop'], 'is not registered'],
])('myco %j says what is wrong', async (args, complaint) => {
  const project = await Project.create({ git: false });
  expect(await project.run(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(complaint) });
});

test('registered folders persist, a parent absorbs its children, and one that has gone is forgotten', async () => {
  const project = await Project.create({ files: FILES, config: IGNORE });
  writeFiles(project.out, { 'notes/a.md': 'A note.\n' });
  const listed = async () => JSON.parse(await project.command('index', '--json')) as string[];
  await Promise.all(['src', 'docs', '../notes'].map((folder) => project.command('index', 'add', folder)));
  expect(await listed()).toEqual(['my project/docs', 'my project/src', 'notes'].map((name) => join(project.out, name)));
  expect(await found(project, 'walrus', '--mode', 'indexed')).toEqual(['docs/zoo.md:1', 'src/cart.ts:1']);
  expect(await found(project, 'grand', '--mode', 'indexed', '--path', 'src/use.ts')).toEqual(['src/use.ts:1']);

  await project.command('index', 'add');
  rmSync(join(project.out, 'notes'), { recursive: true });
  expect(await listed()).toEqual([project.dir]);
  await project.command('index', 'drop');
  expect(await listed()).toEqual([]);
});

test('the index reads a file that was saved as UTF-16, and leaves out a binary one', async () => {
  const text = Buffer.from('\uFEFFA walrus.\r\n', 'utf16le');
  const files = { 'little.txt': text, 'big.txt': Buffer.from(text).swap16(), 'blob.bin': 'walrus\0' };
  const project = await Project.create({ files });
  await project.command('index', 'add');
  expect((await found(project, 'walrus', '--mode', 'indexed')).sort()).toEqual(['big.txt:1', 'little.txt:1']);
});

test("knowledge is searched unregistered, even if git ignores it, and a sandbox hides none of the user's own", async () => {
  const project = await Project.create({ files: { '.gitignore': '*.md\n' } });
  writeFiles(project.out, { 'home/memory/a.md': 'walrus\n', 'my project/.myco/memory/b.md': 'walrus\n' });
  const locations = locate(project.dir, project.env);
  const engine = new SearchEngine({
    config: loadConfig(locations, project.env, {}),
    locations,
    program: join(REPOSITORY, 'dist', 'search.js'),
    knowledge: async () => [join(project.home, 'memory'), join(project.dir, '.myco/memory'), join(project.dir, 'none')],
    onProgress: () => undefined,
  });
  onTestFinished(() => engine.close());
  const user = { folder: project.dir, userHome: project.out, shell: localShell(project.env), registerHint: '' };
  const pathsFor = async (searcher: Searcher) =>
    (await engine.search(searcher, { mode: 'indexed', query: 'walrus' })).hits.map(({ path }) => path);
  const own = join(project.home, 'memory/a.md');
  expect(await pathsFor({ ...user, isConfined: false })).toEqual([own, '.myco/memory/b.md']);
  expect(await pathsFor({ ...user, isConfined: true, shell: async () => ({ stdout: '', stderr: '' }) })).toEqual([own]);
});

test('the search process starts on first use with no key, is replaced when it dies, and dies with myco', async () => {
  const second = held(calls(bash('echo narwhal > docs/new.md; rm docs/zoo.md')));
  const project: Project = await Project.create({
    files: { ...FILES, 'long.txt': 'a line that is repeated\n'.repeat(60_000) },
    script: {
      '/': [
        calls(search('text', 'repeated')),
        () => (expect(searchProcesses(project)).toEqual([]), calls(register('docs'))),
        second.step,
        calls(search('indexed', 'narwhal walrus')),
        calls(bash('echo beluga > docs/new.md'), search('indexed', 'beluga narwhal')),
        never,
      ],
    },
  });
  const { child } = project.start(['-p', 'Go.']);
  await project.request('/', 2);
  const { pid } = searchProcesses(project)[0]!;
  expect(processesWith('LAB_KEY', KEY).map((each) => each.pid)).not.toContain(pid);
  process.kill(pid, 'SIGKILL');
  second.release();
  await project.request('/', 5);

  const [long = '', , , afterCrash, , afterEdit] = saidTo(project, '/');
  expect(long).toMatch(/^long.txt:1: a line[^]*\[Cut: \d+ of \d+ results[^]*there are more matches/);
  expect(long.length).toBeLessThan(50_000);
  expect([afterCrash, afterEdit]).toEqual(['docs/new.md:1-1\nnarwhal', 'docs/new.md:1-1\nbeluga']);
  const { pid: next } = searchProcesses(project)[0]!;
  child.kill('SIGKILL');
  await expect.poll(() => isRunning(next)).toBe(false);
});

test('a confined worker searches its own worktree, and nothing that its sandbox hides', async (context) => {
  needs('bwrap', context);
  const modes = ['text', 'files', 'symbols', 'indexed'];
  const project = await Project.create({
    files: FILES,
    sandbox: '',
    plan: plan('true', '- [ ] a: Look'),
    script: {
      '/a': [
        calls(bash('echo narwhal > docs/zoo.md; mkdir own; ln -s ~/.ssh keys; ln -s ~/.ssh/key.py key.py')),
        calls(
          search('text', 'narwhal'),
          search('indexed', 'narwhal'),
          search('indexed', 'other'),
          search('indexed', 'public'),
        ),
        calls(
          ...modes.flatMap((mode) =>
            ['.', '~', '~/.ssh', '~/.netrc', 'keys', 'key.py'].map((path) =>
              search(mode, mode === 'files' ? '*.pem' : 'hunter', { path }),
            ),
          ),
        ),
        calls(register('~/.ssh'), register('keys'), register('~'), call('search', { index: 'drop', path: '~' })),
        calls(register('own')),
        calls(bash('rm keys key.py'), report()),
      ],
    },
  });
  const secret = `def ${SECRET}(): pass\n`;
  writeFiles(project.out, {
    '.ssh/key.py': secret,
    [`.ssh/${SECRET}.pem`]: '',
    '.netrc': secret,
    'open.md': 'public\n',
  });
  symlinkSync(join(project.out, '.ssh'), join(project.out, 'link'));
  new RegisteredFolders(locate(project.dir, project.env)).add(project.out);
  expect(await found(project, 'hunter', '--mode', 'indexed')).toHaveLength(2);

  expect((await project.orchestrate()).statuses).toEqual({ a: 'done' });
  const said = saidTo(project, '/a');
  expect(said.slice(1, 5)).toEqual([
    'docs/zoo.md:1: narwhal',
    'docs/zoo.md:1-1\nnarwhal',
    'Nothing was found.',
    `${project.out}/open.md:1-1\npublic`,
  ]);
  expect(said.join('\n')).not.toContain(SECRET);
  expect(said.slice(-5, -1)).toEqual(
    Array(4).fill(expect.stringMatching(/that you can read|only folders of the project/)),
  );
  expect(said.at(-1)).toContain('is registered');
  expect(await project.command('index')).toBe(`${project.out}\n`);
});

test('a worktree that a worker registered is forgotten with it', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: Look'),
    script: {
      '/a': [calls(bash('echo narwhal > a.md'), register('.')), calls(search('indexed', 'narwhal')), calls(report())],
    },
  });
  await project.orchestrate();
  const [, registered = '', hit] = saidTo(project, '/a');
  expect(hit).toBe('a.md:1-1\nnarwhal');
  expect(existsSync(registered.split(' is registered')[0]!)).toBe(false);
  expect(new RegisteredFolders(locate(project.dir, project.env)).list()).toEqual([]);
});

test('a remote host serves text, files and symbols, and says that it has no index', async (context) => {
  const project: Project = await Project.create({
    files: FILES,
    config: IGNORE,
    script: {
      '/': [
        () => {
          const there = { host: 'box', path: project.dir };
          return calls(
            search('text', 'walrus|--version', there),
            search('files', '*.ts', there),
            search('symbols', 'grandTotal', there),
            search('text', 'f(', there),
            search('text', 'plain', { host: 'box', path: join(project.out, 'plain') }),
            search('semantic', 'walrus', there),
          );
        },
        says('Done.'),
      ],
    },
  });
  project.write({ 'built/cart.ts': 'walrus\n' });
  const sshd = await startSshd(context);
  writeFiles(project.out, { '.ssh/config': sshd.entry('box'), 'plain/a.txt': 'plain\n' });
  await project.prompt();
  expect(saidTo(project, '/').map((text) => text.replaceAll(`${realpathSync(project.dir)}/`, ''))).toEqual([
    '.github/notes.md:1: walrus\ndocs/zoo.md:1: The walrus and the other walrus.\nsrc/cart.ts:3:     return 0; // walrus --version',
    'src/cart.ts\nsrc/use.ts',
    'src/cart.ts:2: [method Cart.grandTotal] grandTotal(): number {',
    expect.stringContaining('The search failed'),
    `${project.out}/plain/a.txt:1: plain`,
    expect.stringContaining('box is a remote host, and has no indexed or semantic search.'),
  ]);
});
