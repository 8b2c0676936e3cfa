import { expect, test } from 'vitest';
import { rulingOn } from '../../src/tools/approval-policy.ts';
import { plainPath } from '../../src/core/written-path.ts';
import { invocationOf, toolsNamed } from '../../src/tools/toolbox.ts';

const EDIT = 'str_replace_based_edit_tool';
const prepare = (tool: string, input: unknown) => toolsNamed([tool])[0]!.prepare(input);
const view = (view_range?: number[], path = 'a.ts') => ({ command: 'view', path, view_range });
const replace = { command: 'str_replace', path: 'a', old_str: 'x', new_str: 'y' };
const text = (more: object) => ({ query: 'x', mode: 'text', ...more });
const PATCH = '*** Begin Patch\n*** Delete File: a\n*** End Patch';

test.each<[string, unknown, object]>([
  ['bash', { command: 'ls', timeout_seconds: '30' }, { command: 'ls', timeout_seconds: 30 }],
  ['bash', { cmd: 'ls', runInBackground: 'True', host: '', shell: null }, { command: 'ls', background: true }],
  ['bash', { command: 'ls', timeout: 120_000 }, { command: 'ls', timeout_seconds: 120 }],
  ['bash', { command: 'ls', timeout: 5000 }, { command: 'ls', timeout_seconds: 5 }],
  ['bash', { cmd: 'ls', workdir: 'lib', shell: '/bin/bash' }, { command: 'cd lib && ls' }],
  ['bash', { command: 'ls', shell: 'bash' }, { command: 'ls', shell: 'bash' }],
  ['bash', { command: 'ls', timeout: '60' }, { command: 'ls', timeout_seconds: 60 }],
  ['bash', { command: 'ls', timeout_ms: 1500, background: 'null' }, { command: 'ls', timeout_seconds: 1.5 }],
  ['bash', { command: ['bash', '-lc', 'ls | wc'], workdir: '.' }, { command: 'ls | wc' }],
  ['bash', { command: ['echo', '$HOME; x'] }, { command: "echo '$HOME; x'" }],
  ['bash', { command: 'ls', cwd: '~/my dir' }, { command: "cd ~/'my dir' && ls" }],
  ['bash', { command: 'a; b', workdir: '-x' }, { command: 'cd ./-x && {\na; b\n}' }],
  ['bash', '{"command": "ls"}', { command: 'ls' }],
  ['bash', { arguments: { command: 'ls' } }, { command: 'ls' }],
  [EDIT, { ...view(), view_range: '[1, 1]' }, view([1, 1])],
  [EDIT, { ...view(), view_range: ['0', '-1'] }, view([1, -1])],
  [EDIT, { ...view(), view_range: '10-20' }, view([10, 20])],
  [EDIT, { ...view(), view_range: '10, -1' }, view([10, -1])],
  [EDIT, { ...view(), view_range: [], host: '' }, view()],
  [EDIT, { file_path: 'a.ts', offset: 10, limit: '5' }, view([10, 14])],
  [EDIT, { command: 'Read', filePath: 'a.ts', endLine: 5 }, view([1, 5])],
  [EDIT, { command: 'view', path: 'a.ts:12:5' }, view([12, -1])],
  [EDIT, { command: 'view', path: 'a.ts#L2-L4' }, view([2, 4])],
  [EDIT, { command: 'view', path: 'log.2024T10:30' }, view(undefined, 'log.2024T10:30')],
  [EDIT, { file_path: 'a', old_string: 'x', new_string: 'y' }, replace],
  [EDIT, { path: 'a', edits: [{ oldText: 'x', newText: 'y' }] }, replace],
  [EDIT, { command: 'str_replace', path: '"a"', old_str: 'x', content: 'y' }, replace],
  [EDIT, { path: 'a', content: '[1]' }, { command: 'create', path: 'a', file_text: '[1]' }],
  [EDIT, { command: 'create', path: 'a', file_text: 'null' }, { command: 'create', path: 'a', file_text: 'null' }],
  [
    EDIT,
    { path: 'a', insert_line: '0', new_str: 'y' },
    { command: 'insert', path: 'a', insert_line: 0, insert_text: 'y' },
  ],
  ['apply_patch', { input: PATCH }, { patch: PATCH }],
  ['search', { pattern: 'x', include: '*.ts', '-i': 1, '-n': true }, text({ glob: '*.ts', ignore_case: true })],
  ['search', { query: 'x', '-A': 3, '-B': '1', glob: ['*.c', '*.h'] }, text({ context: 3, glob: '*.c,*.h' })],
  ['search', { query: 'x', mode: 'Regex', case_sensitive: 'true', index: '' }, text({ ignore_case: false })],
  ['job', { job_id: 1, action: 'KILL' }, { id: '1', action: 'stop' }],
  ['wait', { agents: 'a, b', timeout_ms: 2000 }, { agents: ['a', 'b'], timeout_seconds: 2 }],
  ['wait', { agents: "['a']" }, { agents: ['a'] }],
  [
    'spawn',
    { name: 'a', prompt: 'Go.', fork: 'false', budget_usd: '0.5' },
    { name: 'a', task: 'Go.', fork: false, budget_usd: 0.5 },
  ],
  [
    'report',
    { status: 'Success', summary: 's', assumptions: 'a, b' },
    { status: 'done', summary: 's', assumptions: ['a, b'] },
  ],
  ['orchestrate', { path: 'file:///my%20plan.md' }, { plan: '/my plan.md' }],
])('%s understands %j', (tool, written, meant) => {
  const { input, note } = prepare(tool, written);
  expect(input).toEqual(meant);
  expect(note).toBeUndefined();
});

test.each([
  ['`src/a.ts`', 'src/a.ts'],
  [" 'a b' ", 'a b'],
  ['a\\ b\\ \\(1\\).png', 'a b (1).png'],
  ['file://localhost/a%20b/100%', '/a b/100%'],
  ['file://server/a', 'file://server/a'],
  ['${HOME}/a', '~/a'],
  ['$HOMEPAGE/a', '$HOMEPAGE/a'],
  ['./"a"', './"a"'],
  ['@types/a%20b', '@types/a%20b'],
])('the path %s is %s', (written, meant) => expect(plainPath(written)).toBe(meant));

test.each<[string, object, RegExp]>([
  ['bash', { command: 'rm x', dry_run: true }, /^Not run, since bash does not take dry_run\. It takes command, /],
  ['bash', { command: 'make', timeout: 3600 }, /does not take timeout\./],
  ['bash', { command: 'make', shell: 's', cwd: 'x' }, /does not take workdir/],
  ['bash', { command: 'make', timeout_seconds: 'soon' }, /^Invalid arguments: timeout_seconds/],
  ['bash', { run: 'ls' }, /^Invalid arguments: command.*does not take run/],
  [EDIT, { ...replace, file_path: 'b' }, /does not take file_path/],
  [EDIT, { ...replace, new_str: 1.1 }, /^Invalid arguments: new_str/],
  [EDIT, { command: 'create', path: 'a', file_text: '', append: true }, /does not take append/],
  [EDIT, view(undefined, 'a\0b'), /no null byte/],
  ['report', { status: 'done', summary: 's', files: ['a'] }, /does not take files/],
  ['str_replace_based_edit_tool', { command: 'create', path: 'f', old_str: 'a', new_str: 'b' }, /not old_str/],
  [
    'str_replace_based_edit_tool',
    { command: 'insert', path: 'f', insert_line: 1, insert_text: '', new_str: 'b' },
    /not new_str/,
  ],
  ['str_replace_based_edit_tool', { path: 'f', old_str: 'a', new_str: '', insert_text: 'b' }, /not insert_text/],
])('%s refuses %j', (tool, written, reason) => expect(() => prepare(tool, written)).toThrow(reason));

test.each<[string, object, RegExp]>([
  ['search', { query: 'x', multiline: true }, /search does not take multiline\. It takes query, .*glob/],
  ['search', { query: 'x', mode: 'files', context: 2 }, /no use in this call: context/],
  ['bash', { command: 'make', description: 'Build' }, /does not take description/],
  ['agents', { all: true }, /does not take all\. It takes nothing/],
  [EDIT, { ...replace, view_range: [1, 2], file_text: '', insert_line: 0 }, /no use in this call: view_range\.\]$/],
])('%s runs %j, and says what it ignored', (tool, written, note) => expect(prepare(tool, written).note).toMatch(note));

test('a danger is seen under any name for the arguments', () => {
  const policy = { ask: [], allowed_commands: [] };
  const reasonFor = (input: object) =>
    rulingOn(
      prepare('bash', input),
      { ...policy, rules: [], project: '/project', home: '/home/me' },
      { folder: '/project' },
    )?.reason;
  expect(reasonFor({ cmd: ['rm', '-rf', 'build'] })).toBeUndefined();
  expect(reasonFor({ cmd: ['rm', '-rf', 'build'], workdir: '/elsewhere' })).toBeDefined();
  expect(reasonFor({ cmd: 'ls; rm -rf build', workdir: '/elsewhere' })).toBeDefined();
});

test.each([PATCH, JSON.stringify(PATCH)])('a patch needs no object around it: %j', (written) => {
  expect(invocationOf({ type: 'call', id: '1', name: 'apply_patch', arguments: written })?.action).toBe('delete a');
});
