import sharp from 'sharp';
import { expect, test } from 'vitest';
import { toolCallLines } from '../../cli/chat/tool-calls.ts';
import { printable } from '../../cli/tui/text.ts';
import { needs } from '../support/processes.ts';
import { plan, Project } from '../support/project.ts';
import { bash, call, calls, edit, report, says, spawn, wait } from '../support/replies.ts';

const wrap = (body: string) => `*** Begin Patch\n${body}\n*** End Patch`;
const patch = (body: string) => call('apply_patch', { patch: wrap(body) });
const viaBash = (body: string) => bash(`apply_patch <<'EOF'\n${wrap(body)}\nEOF`);
const offersPatch = (project: Project, agent: string) =>
  project.requests(agent).map(({ body }) => JSON.stringify(body).includes('"name":"apply_patch","description"'));
const resultsOf = (project: Project, agent: string, index: number) =>
  project.requests(agent)[index]!.results.map(({ text }) => text);

test("a worker's patches stay in its sandbox, pass the editor's hooks a file at a time, and land", async (context) => {
  needs('bwrap', context);
  const guard = `if grep -q '"path":"secret"'; then echo Keep out.; exit 2; fi`;
  const project: Project = await Project.create({
    protocol: 'responses',
    sandbox: '',
    config: `[[hooks.before_tool]]\ncommand = ${JSON.stringify(guard)}\ntools = ["str_replace_based_edit_tool"]`,
    files: { 'lib/AGENTS.md': 'Rule of lib.', 'lib/a': 'old\n' },
    plan: plan('true', '- [ ] a: A'),
    script: {
      '/a': [
        calls(
          patch('*** Add File: one\n+1\n*** Add File: secret\n+2'),
          patch('*** Add File: two\n+1\n*** Add File: ~/my project/out\n+2'),
          viaBash('*** Update File: lib/a\n-old\n+new'),
          bash('cat lib/a; echo more >> lib/a'),
        ),
        calls(patch('*** Delete File: lib/a')),
        calls(report()),
      ],
    },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect([...resultsOf(project, '/a', 1), resultsOf(project, '/a', 2).at(-1)]).toEqual([
    expect.stringMatching(/Not run\..*Keep out/),
    expect.stringMatching(/No file was changed[^]*The sandbox refused a write/),
    'Updated lib/a at line 1.',
    'new',
    expect.stringContaining('changed since you last saw it'),
  ]);
  expect(project.requests('/a')[1]!.news).toContain('Rule of lib.');
  expect([project.read('lib/a'), ...['one', 'two', 'out'].map((name) => project.has(name))]).toEqual([
    'new\nmore\n',
    false,
    false,
    false,
  ]);
  expect(offersPatch(project, '/a')).toEqual([true, true, true]);
});

test("the editor's approvals and read-only roles hold for a patch, however it is sent", async () => {
  const add = '*** Add File: f\n+1';
  const project = await Project.create({
    protocol: 'responses',
    config: '[approvals]\nask = ["str_replace_based_edit_tool"]',
    script: {
      '/': [calls(patch(add), viaBash(add), spawn('r', { role: 'reviewer' }), wait()), says('Done.')],
      '/r': [calls(viaBash(add)), calls(report())],
    },
  });
  await project.prompt();
  expect(resultsOf(project, '/', 1).slice(0, 2)).toEqual(Array(2).fill(expect.stringContaining('Denied')));
  expect(resultsOf(project, '/r', 1)).toEqual([expect.stringContaining('read-only access')]);
  expect([project.has('f'), offersPatch(project, '/r')[0]]).toEqual([false, false]);
});

test('a view holds a long file or a large image, and an agent keeps its tools when its model changes', async () => {
  const project = await Project.create({
    protocol: 'responses',
    files: {
      'long.ts': `${'x'.repeat(50)}\n`.repeat(2000),
      'wide.png': await sharp({ create: { width: 9000, height: 9, channels: 3, background: 'red' } })
        .png()
        .toBuffer(),
    },
    script: {
      '/': [
        calls(
          edit({ file_path: '~/my project/long.ts' }),
          edit({ command: 'view', path: 'wide.png' }),
          call('search', { pattern: 'PROJECT', '-i': 'true', glob: '*.md', fuzzy: true }),
        ),
        says('Seen.'),
        says('Again.'),
      ],
    },
  });
  expect((await project.prompt()).code).toBe(0);
  expect(resultsOf(project, '/', 1)).toEqual([
    expect.stringMatching(/ 2000\tx+$/),
    expect.stringContaining('9000x9 pixels, and is shown at 2000x2'),
    expect.stringMatching(/^README\.md:1: A project\.\s+\[Ignored: search does not take fuzzy/),
  ]);
  expect(project.requests('/')[1]!.images).toBe(1);
  const found = await project.command('search', 'PROJECT|XXX', '--ignore-case', '--glob', '*.md', '--context', '1');
  expect(found).toBe('README.md:1: A project.\n');
  expect((await project.resume('-p', 'More.', '--model', 'lab/coder')).code).toBe(0);
  expect(offersPatch(project, '/')).toEqual([true, true, true]);
});

test('the chat draws a patch as the edits of its files', () => {
  const { name, input } = viaBash('*** Update File: a\n-old\n+new\n*** Delete File: b');
  const drawn = (output: string, isError: boolean) =>
    toolCallLines(
      { type: 'call', id: '1', name, arguments: JSON.stringify(input) },
      { output, isError },
      { width: 80, isOpen: false },
    ).map((line) => printable(line).trim());
  expect(drawn('Updated.', false)).toEqual(['● Edit a +1 -1', '- old', '+ new', '● Delete b']);
  expect(drawn('No file was changed.', true)).toEqual(['● Edit a', '● Delete b', '│ No file was changed.']);
});
