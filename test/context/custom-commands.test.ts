import { expect, test } from 'vitest';
import { expandCustomCommand, loadCustomCommands } from '../../src/context/custom-commands.ts';
import { textOf } from '../../src/core/messages.ts';
import type { Files } from '../support/scratch.ts';
import { homeWith } from '../support/set-up.ts';

async function expand(message: string, files: Files) {
  const { locations } = homeWith(files);
  const warnings: string[] = [];
  const warn = (warning: string) => void warnings.push(warning);
  const commands = await loadCustomCommands(locations, warn);
  const runInline = async (command: string, prelude: string) => `[${prelude}${command}]`;
  const content = await expandCustomCommand(message, commands, { locations, warn, runInline });
  return {
    text: textOf(content)
      .replace(/<\/?command.*>\n?/g, '')
      .trim(),
    warnings,
    commands,
  };
}

test.for([
  ['/git:fix 12 "very high"', 'Fix $1 at $2, $3. All: $ARGUMENTS', 'Fix 12 at very high, $3. All: 12 "very high"'],
  ['/fix a b', '$0 then $ARGUMENTS[1]', 'a then b'],
  ['/fix $2 !`id`', '$ARGUMENTS; !`git status`', '$2 !`id`; [git status]'],
  ['/fix a;b', '!`show $1`', `[ARGUMENTS='a;b'; set -- 'a;b'; show $1]`],
  ['/other', 'Unused.', ''],
] as const)('a custom command takes arguments: %s', async ([message, body, text]) => {
  const files = { 'app/.claude/commands/git/fix.md': body, '.claude/commands/git/fix.md': 'Of the user.' };
  expect((await expand(message, files)).text).toBe(text);
});

test("Codex's prompts take named arguments", async () => {
  const prompt = '---\r\ndescription: Draft: a PR\r\nargument-hint: [FILE=]\r\n---\r\n$FILE for $$5, $OTHER';
  const { text, commands } = await expand('/prompts:pr FILE="a b"', { '.codex/prompts/pr.md': prompt });
  expect(text).toBe('a b for $5, $OTHER');
  expect(commands).toMatchObject([{ name: 'pr', description: 'Draft: a PR', argument: '[FILE=]' }]);
});

test("a project's command attaches the project's files, and no others", async () => {
  const { text, warnings } = await expand('/look', {
    'app/.claude/commands/look.md': 'See @a.txt, @.env and @~/key.',
    'app/a.txt': 'Shown.',
    'app/.env': 'Private.',
    key: 'Private.',
  });
  expect(text.match(/Shown|Private/g)).toEqual(['Shown']);
  expect(warnings).toHaveLength(2);
});
