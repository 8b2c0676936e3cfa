import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { textOf } from '../../src/core/messages.ts';
import { edit } from '../../src/hosts/program/editor.ts';
import { writesLine } from '../../src/report/tool-calls.ts';
import { knowsPatches } from '../../src/tools/patch/apply-patch.ts';
import type { ToolContext } from '../../src/tools/tool.ts';
import { toolsNamed } from '../../src/tools/toolbox.ts';
import { contentsOf, scratch, type Files } from '../support/scratch.ts';

const [bash, patchTool] = toolsNamed(['bash', 'apply_patch']);
const wrap = (body: string) => `*** Begin Patch\n${body}\n*** End Patch\n`;
const update = (hunks: string) => wrap(`*** Update File: f\n${hunks}`);
const BOM = '\xef\xbb\xbf';

function setUp(files: Files, root = '.') {
  const folder = scratch(files);
  const at = (name: string) => join(folder, name);
  const stamps = new Map<string, string>();
  const port = { edit: async (request: Parameters<typeof edit>[0]) => edit({ ...request, within: at(root) }) };
  const context = { workFolder: { folder: at(root) }, limits: { outputBytes: 2000 }, port, stamps };
  const apply = async (patch: string) => {
    const { content, seenFiles = [] } = await patchTool!.prepare({ patch }).run(context as unknown as ToolContext);
    for (const { path, stamp } of seenFiles) stamps.set(path, stamp);
    return textOf(content);
  };
  return { folder, at, apply, raw: (name: string) => fs.readFileSync(at(name), 'latin1') };
}

const CLASSES = 'class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n  def g():\n    x\n';

test.each<[string, string, string, string]>([
  ['no @@', 'a\nb\nc\n', update(' a\n-b\n+B\n c'), 'a\nB\nc\n'],
  [
    'anchors',
    CLASSES,
    update('@@ class B:\n@@   def f():\n-    x\n+    y'),
    CLASSES.replace('x\n  def g', 'y\n  def g'),
  ],
  ['part of a line as anchor', CLASSES, update('@@ def g\n-    x\n+    y'), CLASSES.replace(/x\n$/, 'y\n')],
  ['an anchor that the context repeats', 'a\nb\n', update('@@ a\n a\n-b\n+c'), 'a\nc\n'],
  ['one anchor twice', 'x\nh\nx\nx\n', update('@@ h\n-x\n+1\n@@ h\n-x\n+2'), 'x\nh\n1\n2\n'],
  ['a wrong anchor, and one match', 'a\nb\n', update('@@ nowhere\n-b\n+c'), 'a\nc\n'],
  ['a false start', 'x\nx\nx\ny\n', update(' x\n x\n-y\n+z'), 'x\nx\nx\nz\n'],
  ['the same hunk twice', 'x\nx\n', update('@@\n-x\n+1\n@@\n-x\n+2'), '1\n2\n'],
  ['hunks out of order', 'a\nb\n', update('@@\n-b\n+B\n@@\n-a\n+A'), 'A\nB\n'],
  ['hunks that share context', 'a\nb\nc\n', update('@@\n-a\n+A\n b\n@@\n b\n-c\n+C'), 'A\nb\nC\n'],
  ['End of File', 'x\ny\nx\n', update('@@\n x\n+z\n*** End of File'), 'x\ny\nx\nz\n'],
  ['only added lines', 'a\nb\n', update('@@\n+c'), 'a\nb\nc\n'],
  ['only added lines, after an anchor', 'a\nb\n', update('@@ a\n+c'), 'a\nc\nb\n'],
  ['an empty file', '', update('@@\n+a'), 'a\n'],
  ["git's headers", 'x\nx\nx\n', update('--- a/f\n+++ b/f\n@@ -2,1 +2,1 @@\n-x\n+y'), 'x\ny\nx\n'],
  ['context with no space before it', 'a\n\nb\n', update('@@\na\n\n-b\n+c\n\n'), 'a\n\nc\n'],
  ['an empty last line of context', 'a\n', update('@@\n-a\n+b\n '), 'b\n'],
  ['context that differs in white space', '\ta \nb\n', update('     a\n-b\n+c'), '\ta \nc\n'],
  [
    'the wrong indentation',
    '  a\n    b\n',
    update('     a\n+    x\n+        y\n         b'),
    '  a\n  x\n    y\n    b\n',
  ],
  ['the wrong indentation, and a new level', '  a\n', update('     a\n+      x'), '  a\n      x\n'],
  ['context that differs in punctuation', '\xe2\x80\x94\nb\n', update(' -\n-b\n+c'), '\xe2\x80\x94\nc\n'],
  ['CRLF and a BOM', `${BOM}a\r\nb\r\n`, update('-a\n+é\n+y\n b'), `${BOM}\xc3\xa9\r\ny\r\nb\r\n`],
  ['mixed line ends and Latin-1', '\xe9\r\nb\nc\nd\n', update('-c\n+x'), '\xe9\r\nb\nx\nd\n'],
  ['no last newline', 'a\nb', update(' b\n+c'), 'a\nb\nc'],
  ['a last newline that is added', 'a', update('-a\n\\ No newline at end of file\n+a'), 'a\n'],
  ['CRLF in the patch', 'a\n', update('-a\n+b').replaceAll('\n', '\r\n'), 'b\n'],
  ['a fence and indentation', 'a\n', `\`\`\`diff\n${update('-a\n+b')}\`\`\``.replace(/^/gm, '  '), 'b\n'],
  ['a here-document around it', 'a\n', `apply_patch <<'EOF'\n${update('-a\n+b')}EOF\n`, 'b\n'],
  ['no Begin and no End', 'a\n', '*** Update File: f\n-a\n+b\n', 'b\n'],
  [
    'a file about patches',
    '*** End Patch\na\n',
    update(' *** End Patch\n-a\n+*** Add File: x'),
    '*** End Patch\n*** Add File: x\n',
  ],
  ['the same file twice', 'a\n', update('-a\n+b\n*** Update File: ./f\n-b\n+c'), 'c\n'],
  ['Add over a file', 'a\r\n', '*** Begin Patch\n*** Add File: f\n+x\n\n+y\n+*** End Patch', 'x\r\n\r\ny\r\n'],
  ['Delete, then Add', 'a\n', wrap('*** Delete File: f\n*** Add File: "f"\n+b'), 'b\n'],
])('a patch with %s', async (_, before, patch, after) => {
  const { folder, apply, raw } = setUp({ f: Buffer.from(before, 'latin1') });
  await apply(patch);
  expect([raw('f'), fs.readdirSync(folder)]).toEqual([after, ['f']]);
});

test('one patch adds, moves and deletes, and keeps modes and links', async () => {
  const { folder, at, apply, raw } = setUp({ run: '#!/bin/sh\na\n', gone: '', kept: 'a\n', blob: '\0' });
  fs.symlinkSync('kept', at('link'));
  fs.symlinkSync('kept', at('old-link'));
  fs.linkSync(at('kept'), at('twin'));
  const said = await apply(
    wrap(
      '*** Add File: new/f\n+x\n*** Update File: run\n*** Move to: bin/run\n-a\n+b\n*** Delete File: gone\n' +
        '*** Delete File: old-link\n*** Update File: link\n+b\n*** Update File: twin\n+c\n*** Update File: blob\n*** Move to: bin/blob',
    ),
  );
  expect(said).toMatch(/^Added new\/f\.\nMoved run to bin\/run, and updated it at line 2\.\nDeleted gone\./);
  expect(fs.readdirSync(folder)).toEqual(['bin', 'kept', 'link', 'new', 'twin']);
  expect(['new/f', 'bin/run', 'bin/blob', 'kept', 'twin'].map(raw)).toEqual([
    'x\n',
    '#!/bin/sh\nb\n',
    '\0',
    'a\nb\nc\n',
    'a\nb\nc\n',
  ]);
  expect([fs.statSync(at('bin/run')).mode & 0o777, fs.lstatSync(at('link')).isSymbolicLink()]).toEqual([0o755, true]);
});

const FIRST = '*** Add File: new/deep/a\n+a\n*** Delete File: gone\n*** Update File: other\n-o\n+longer';
const FILES = {
  'mine/f': 'x\nreturn total;\nx\n',
  'mine/gone': '',
  'mine/other': 'o\n',
  'mine/blob': '\0',
  theirs: 'a\n',
};

test.each<[string, RegExp]>([
  [
    '*** Update File: f\n-return totals;\n+y',
    /In f: The lines of hunk 1 were not found\. Line 2 differs[^]* 2\treturn total;/,
  ],
  ['*** Update File: f\n-x\n+y', /Hunk 1 matches more than once, first on lines 1, 3/],
  ['*** Update File: f\n@@ nowhere\n-x\n+y', /matches more than once/],
  ['*** Update File: f\n@@ nowhere\n+y', /The @@ line of hunk 1 was not found/],
  ['*** Update File: f\n-return total;\n*** End of File', /not found at the end of the file/],
  ['*** Update File: f\n-return total;\n@@\n-return total;', /Two hunks remove line 2/],
  ['*** Update File: f\n x', /has no line that starts with \+ or -/],
  ['*** Update File: othr\n+a', /does not exist\. Did you mean other\?/],
  ['*** Delete File: missing', /does not exist/],
  ['*** Delete File: .', /outside your folder|not a regular file/],
  ['*** Update File: blob\n+a', /binary/],
  ['*** Update File: f\n*** Move to: other', /exists/],
  ['*** Update File: f\n*** Move to: ../f', /outside your folder/],
  ['*** Delete File: up/theirs', /outside your folder/],
  ['*** Add File: up/new\n+a', /outside your folder/],
  ['*** Add File: new/deep/a/b\n+a', /No file was changed/],
  ['*** Add File: b\n+a\nb', /must start with \+/],
  ['*** Update File: f\n*** Rename to: g', /no header that a patch has/],
  [
    '*** End Patch\n*** Begin Patch\n*** Add File: cut\n+a\n*** End Patch\n*** Begin Patch\nstray',
    /under no file's header/,
  ],
])('after good changes, %j changes nothing', async (last, reason) => {
  const { folder, at, apply } = setUp(FILES, 'mine');
  const before = contentsOf(folder);
  fs.symlinkSync('..', at('mine/up'));
  await expect(apply(wrap(`${FIRST}\n${last}`))).rejects.toThrow(reason);
  fs.rmSync(at('mine/up'));
  expect([contentsOf(folder), fs.existsSync(at('mine/new'))]).toEqual([before, false]);
});

test.each([
  ['*** Begin Patch\n*** Add File: a\n+cut o', /may have been cut off/],
  ['--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b', /names no file\. The format:/],
])('%j is refused with the format', (patch, reason) => expect(() => patchTool!.prepare({ patch })).toThrow(reason));

test.each([
  ['fdatasyncSync', 3],
  ['renameSync', 2],
] as const)('if %s fails at its call %i, every file is put back', async (method, failing) => {
  const { folder, at, apply } = setUp(FILES, 'mine');
  fs.linkSync(at('mine/other'), at('mine/twin'));
  const before = contentsOf(folder);
  const real = fs[method] as (...args: unknown[]) => void;
  let count = 0;
  const spy = vi.spyOn(fs, method).mockImplementation((...args: unknown[]) => {
    if (++count === failing) throw Object.assign(new Error('ENOSPC'), { code: 'ENOSPC', syscall: method });
    real(...args);
  });
  onTestFinished(() => spy.mockRestore());
  await expect(apply(wrap(`${FIRST}\n*** Add File: last\n+a`))).rejects.toMatchObject({ code: 'DiskFull' });
  expect([contentsOf(folder), fs.existsSync(at('mine/new'))]).toEqual([before, false]);
});

test('a file that has changed since the last patch is not patched, replaced or deleted', async () => {
  const { at, apply, raw } = setUp({ f: 'a\n' });
  await apply(update('+b'));
  await apply(update('+c'));
  fs.appendFileSync(at('f'), 'd\n');
  for (const body of ['*** Update File: f\n+e', '*** Add File: f\n+e', '*** Delete File: f'])
    await expect(apply(wrap(body))).rejects.toThrow('changed since you last saw it');
  expect(raw('f')).toBe('a\nb\nc\nd\n');
});

const ADD = wrap('*** Add File: f\n+$x `y` it');

test.each<[string | string[], string]>([
  [`apply_patch <<'EOF'\n${ADD}EOF`, 'f'],
  [`applypatch <<PATCH\n${ADD}PATCH\n`, 'f'],
  [`apply_patch <<-EOF\n${ADD.replace(/^/gm, '\t')}EOF`, 'f'],
  [`cd "my dir" && cd sub && apply_patch <<"EOF"\n${ADD}EOF`, 'my dir/sub/f'],
  [`cd ~/a\ncat <<'EOF' | apply_patch\n${ADD}EOF`, '~/a/f'],
  [`apply_patch '${ADD}'`, 'f'],
  [`bash -lc 'apply_patch <<"EOF"\n${ADD}EOF'`, 'f'],
  [['apply_patch', ADD], 'f'],
])('bash takes %j as a patch', (command, path) => {
  const { tool, scheduling, hookInputs } = bash!.prepare({ command, host: 'box' });
  expect([tool, scheduling]).toEqual(['apply_patch', 'ordered']);
  expect(hookInputs).toMatchObject([{ command: 'create', path, file_text: '$x `y` it\n', host: 'box' }]);
});

test('a patch among other commands runs nothing, and one that is only text is left to the shell', () => {
  const heredoc = `<<'EOF'\n${ADD}EOF`;
  for (const command of [
    `apply_patch ${heredoc}\nmake`,
    `cd "$D" && apply_patch ${heredoc}`,
    `true || apply_patch ${heredoc}`,
  ])
    expect(() => bash!.prepare({ command })).toThrow('Nothing was run');
  expect(() => bash!.prepare({ command: `apply_patch ${heredoc}`, shell: 's' })).toThrow('without `shell`');
  expect(bash!.prepare({ command: `cat > apply_patch ${heredoc}` }).tool).toBe('bash');
  expect(bash!.prepare({ command: `apply_patch ${heredoc}`, workdir: 'sub' }).paths).toEqual(['sub/f']);
});

test('`myco why` finds the lines that a patch wrote', () => {
  const patch = wrap('*** Update File: a\n*** Move to: src/b\n kept line\n-old line\n+new line');
  for (const [name, input] of [
    ['apply_patch', { patch }],
    ['bash', { command: `apply_patch <<EOF\n${patch}EOF` }],
  ] as const) {
    const wrote = (path: string, text: string) =>
      writesLine({ type: 'call', id: '1', name, arguments: JSON.stringify(input) }, { path, text });
    expect([wrote('src/b', 'new line'), wrote('src/b', 'kept line'), wrote('a', 'new line')]).toEqual([
      true,
      false,
      false,
    ]);
  }
});

test('the models that were trained on patches are told apart', () => {
  const trained = ['gpt-4.1-mini', 'gpt-5', 'openai/gpt-6.2-sol', 'gpt-oss:20b', 'codex-mini-latest', 'o3', 'o4-mini'];
  const others = ['gpt-4o', 'gpt-35-turbo', 'claude-sonnet-5-6', 'grok-4.7', 'olmo3', 'qwen3-coder'];
  expect([...trained, ...others].filter(knowsPatches)).toEqual(trained);
});

test('a hunk whose @@ line is behind the hunk before it is not put in the next function', async () => {
  const before = 'def a():\n  x\ndef b():\n  x\ndef c():\n  x\n';
  const { apply, raw } = setUp({ f: before });
  await expect(apply(update('@@ def b():\n-  x\n+  b\n@@ def a():\n-  x\n+  a'))).rejects.toThrow('more than once');
  expect(raw('f')).toBe(before);
});
