import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from './support/build.ts';

const read = (file: string) => readFileSync(join(REPOSITORY, file), 'utf8');

/** For each row of the table in docs/moving.md, the tests that hold it: a file, and words of the title. */
const HELD_BY: Record<string, [file: string, title: string][]> = {
  '`CLAUDE.md`, `AGENTS.md`, `CLAUDE.local.md`': [['context/instruction-files', 'are all read, once each']],
  '`@imports`': [
    ['context/instruction-files', 'followed anywhere but in code'],
    ['context/instruction-files', 'reaches no secret'],
  ],
  '`.claude/rules`': [['context/instruction-files', 'a rule with paths']],
  '`~/.claude/CLAUDE.md`, `~/.claude/rules`, `~/.codex/AGENTS.md`': [['context/instruction-files', 'of both programs']],
  '`.claude/commands`': [
    ['context/custom-commands', 'takes arguments'],
    ['context/custom-commands', "attaches the project's files"],
    ['e2e/set-up', 'runs its commands only once trusted'],
  ],
  '`~/.codex/prompts`': [['context/custom-commands', 'take named arguments']],
  Skills: [['e2e/skills', 'a skill is a command with arguments']],
  '`.claude/agents`': [['context/role-files', 'files load as they are']],
  '`deny` and `ask` rules': [['config/set-up', 'apply with no trust']],
  "Codex's `rules`": [['config/set-up', 'rules forbid and prompt']],
  '`allow` rules, `env`': [['config/set-up', 'of a project wait for trust']],
  Hooks: [
    ['e2e/set-up', 'input at each event'],
    ['tools/hook-output', 'what a PreToolUse hook means'],
  ],
  '`.mcp.json`': [['e2e/mcp', 'shares one server from .mcp.json']],
  "MCP servers in `~/.claude.json` and Codex's `config.toml`": [['config/set-up', 'wait for one consent']],
  '`model`, `effortLevel`, `model_reasoning_effort`': [['config/set-up', 'as it copies the model']],
  "Plugins, output styles, the status line, Codex's hooks, other settings": [['config/set-up', 'import names plugins']],
  'Permission modes': [['e2e/chat-guards', 'leaves the sandbox only as far as the user allows']],
  'Checkpoints and `/rewind`': [['e2e/chat-habits', 'answer as in other agents']],
  'Plan mode': [['e2e/chat-habits', '/plan drafts a plan and runs it']],
  '`/clear`, `/init`, `/status`, `/cost`, `/context`, `/mcp`, `/copy`, `/export`': [
    ['e2e/chat-habits', 'answer as in other agents'],
  ],
  '`/review`': [['e2e/chat-habits', 'starts an agent that can only read']],
  '`/model opus`, `-m`': [
    ['cli/chat-habits', 'names the newest such model'],
    ['e2e/chat-habits', 'model is kept for chats alone'],
  ],
  '`--continue`, `--resume`': [['e2e/chat-habits', 'resuming opens what was used last']],
  'Ctrl-R, Ctrl-G, pasted images, taking a message back': [['e2e/chat-habits', 'searches history, lends itself out']],
  'Ctrl-O, `/diff`': [
    ['e2e/see-work', 'folds around its failure and opens'],
    ['e2e/see-work', 'shows staged, unstaged and new files'],
  ],
  '`codex exec`, `login`': [['e2e/first-run', 'commands reach no model']],
};

test('every row of the table of features has a test, and every such test exists', () => {
  const section =
    read('docs/moving.md')
      .split('\n## ')
      .find((each) => each.startsWith('Feature by feature')) ?? '';
  const rows = section.split('\n').flatMap((line) => (line.startsWith('| ') ? line.split('|')[1]!.trim() : []));
  expect(rows.slice(1)).toEqual(Object.keys(HELD_BY));
  const exists = ([file, title]: [string, string]) =>
    read(`test/${file}.test.ts`)
      .split('\n')
      .some((line) => /^(test|\] as const\))\(|^test\.(for|each|skipIf|runIf)/.test(line) && line.includes(title));
  expect(Object.entries(HELD_BY).filter(([, tests]) => tests.length === 0 || !tests.every(exists))).toEqual([]);
});
