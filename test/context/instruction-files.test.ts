import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { locate } from '../../src/config/locations.ts';
import { findInstructions, findUserInstructions } from '../../src/hosts/program/instruction-files.ts';
import { ContextUpdater } from '../../src/tool-runtime/context-updates.ts';
import type { Files } from '../support/scratch.ts';
import { homeWith } from '../support/set-up.ts';

const marksIn = (files: { text: string }[]) => files.flatMap(({ text }) => text.match(/(?<=<)\w+(?=>)/g) ?? []);

function found(files: Files, paths: string[] = [], known: string[] = []) {
  const { cwd } = homeWith(Object.fromEntries(Object.entries(files).map(([name, text]) => [`app/${name}`, text])));
  const { instructions, warnings } = findInstructions({ folder: cwd, paths, known });
  return { marks: marksIn(instructions), warnings };
}

test('AGENTS.md, CLAUDE.md and CLAUDE.local.md are all read, once each', () => {
  const files = { 'AGENTS.md': '<a>', 'CLAUDE.md': '@AGENTS.md\n<c>', '.claude/CLAUDE.md': '<d>', 'GEMINI.md': '<g>' };
  expect(found({ ...files, 'CLAUDE.local.md': '<l>' }).marks).toEqual(['a', 'c', 'd', 'l']);
  expect(found({ 'AGENTS.md': 'See @CLAUDE.md. <a>', 'CLAUDE.md': '<c> @AGENTS.md' }).marks).toEqual(['a', 'c']);
  const { cwd } = homeWith({ 'app/AGENTS.md': '<a>' });
  symlinkSync('AGENTS.md', join(cwd, 'CLAUDE.md'));
  expect(marksIn(findInstructions({ folder: cwd, paths: [], known: [] }).instructions)).toEqual(['a']);
});

test.for([
  ['See @docs/a.md for more', true],
  ['- **@docs/a.md**: the design', true],
  ['(see @./docs/a.md#part).\r\n', true],
  ['詳細は@docs/a.md。', true],
  ['Read @docs/a\\ b.md', true],
  ['````\n```\n````\n@docs/a.md', true],
  ['Not `see @docs/a.md` here', false],
  ['~~~\n@docs/a.md\n~~~', false],
  ['me@docs/a.md, @param and @docs', false],
] as const)('an import is followed anywhere but in code: %j', ([text, isImported]) => {
  expect(found({ 'CLAUDE.md': text, 'docs/a.md': '<a>', 'docs/a b.md': '<a>' })).toEqual({
    marks: isImported ? ['a'] : [],
    warnings: [],
  });
});

test('an import in a line reaches no secret, and nothing outside the project', () => {
  const { marks, warnings } = found({ 'CLAUDE.md': 'See @.env, and @../key.', '.env': '<e>', '../key': '<k>' });
  expect(marks).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining('may hold secrets'), expect.stringContaining('leads out of')]);
});

test('a rule with paths comes once one of them is touched, and then stays', () => {
  const files = {
    '.claude/rules/all.md': '---\ndescription: x\n---\n<all>',
    '.claude/rules/web/list.md': '---\r\npaths:\r\n  - "src/**/*.{ts,tsx}" # code\r\n  - lib/\r\n---\r\n<list>',
    '.claude/rules/web/line.md': '---\npaths: **/*.sql, db/**\n---\n<line>',
    '.claude/rules/web/of-flow.md': "---\npaths: ['*.py']\n---\n<flow>",
  };
  expect(found(files, ['README.md']).marks).toEqual(['all']);
  expect(found(files, ['src/a/b.tsx', 'a/b.py']).marks).toEqual(['all', 'list', 'flow']);
  expect(found(files, ['lib/x'], ['.claude/rules/web/line.md']).marks).toEqual(['all', 'line', 'list']);
});

test("the user's files of both programs are read, wherever they are kept, and a CLAUDE.md above the project", () => {
  const { home, cwd, locations } = homeWith({
    '.codex/AGENTS.md': '<hidden>',
    '.codex/AGENTS.override.md': '<codex>',
    '.claude/CLAUDE.md': '<claude> @../more.md',
    '.claude/rules/go.md': '---\npaths: "*.go"\n---\n<go>',
    'more.md': '<more>',
    'CLAUDE.md': '<above>',
    'one/CLAUDE.md': '<one>',
    'two/AGENTS.md': '<two>',
  });
  const marks = (where: typeof locations, paths: string[]) =>
    marksIn(findUserInstructions(where, { paths, known: [] }, (warning) => expect.fail(warning)));
  expect(marks(locations, [])).toEqual(['codex', 'claude', 'more', 'above']);
  expect(marks(locations, ['cmd/main.go'])).toContain('go');
  const moved = locate(cwd, { HOME: cwd, CLAUDE_CONFIG_DIR: join(home, 'one'), CODEX_HOME: join(home, 'two') });
  expect(marks(moved, []).slice(0, 2)).toEqual(['two', 'one']);
});

test.for([
  ['claude', ['a']],
  ['codex', ['c', 'r']],
  ['mine', ['a', 'c', 'r']],
] as const)('the external agent %s is not sent what it reads by itself', async ([name, marks]) => {
  const { cwd, locations } = homeWith({
    'app/AGENTS.md': '<a>',
    'app/CLAUDE.md': '<c>',
    'app/.claude/rules/r.md': '<r>',
  });
  const [hostPool, factFinder] = [{ get: () => ({ name: 'local' }) }, { factsOf: async () => [] }];
  const updater = new ContextUpdater({
    locations,
    rules: [],
    hostPool,
    factFinder,
    hooks: { startOutput: '' },
  } as never);
  const agent = { workFolder: { folder: cwd }, model: { externalAgent: { profile: { name } } } };
  const { words } = await updater.updateFor(agent as never, {}, []);
  expect(marksIn([{ text: words }])).toEqual(['briefing', ...marks]);
});
