/* Commands of other agents that myco does not have. Each says what to use instead. */
import { printNote, type SlashCommand } from './command.ts';

const ADVICE: [names: string[], advice: string][] = [
  [
    ['undo', 'rewind', 'checkpoint'],
    'myco keeps no checkpoints of its own, and uses git. /diff shows what has changed, `!git restore PATH` puts a file ' +
      'back, and `!git stash -u` sets everything aside. To take the conversation back, `myco fork ID --at SEQ` copies it ' +
      'up to a record that `myco logs --json` shows.',
  ],
  [
    ['config', 'settings'],
    'Settings are in ~/.myco/config.toml and .myco/config.toml. `myco config` prints each, and where it comes from.',
  ],
  [
    ['login', 'logout'],
    'myco has no account. It reads a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY when it starts. To use a ' +
      'subscription, have your own agent work on a plan: `myco orchestrate PLAN --agent claude`.',
  ],
  [
    ['memory'],
    'Standing instructions go in AGENTS.md or CLAUDE.md, and /init writes the first. Ask the agent to remember ' +
      'something, and it keeps a note: `myco memory` prints the notes, and where to edit them.',
  ],
  [
    ['agents'],
    'Each file in .claude/agents/ or .myco/agents/ is a role that the agent can give a child. Ctrl-T shows the agents at work.',
  ],
  [['doctor'], 'Run `myco doctor` in another terminal. It checks the set-up, and says how to fix each problem.'],
  [['sandbox', 'add-dir'], '/permissions says what the agent may do. [sandbox] in the config changes that.'],
  [
    ['skills', 'plugin'],
    'myco has no plugins. It loads skills from .claude/skills/ and .myco/skills/, and /help lists them.',
  ],
  [['todos'], 'myco keeps tasks in a Markdown file: /plan GOAL drafts one, and /orchestrate PLAN runs it.'],
  [['vim'], 'Ctrl-G opens your message in $VISUAL or $EDITOR.'],
  [['ide'], '`myco acp` makes myco an agent in an editor that speaks ACP.'],
  [['terminal-setup'], 'Nothing needs setting up: Ctrl-J makes a new line in any terminal.'],
];

export const OTHER_AGENTS_COMMANDS: SlashCommand[] = ADVICE.flatMap(([names, advice]) =>
  names.map((name) => ({
    name,
    terminalOnly: true,
    isUnlisted: true,
    description: 'Says what to use instead',
    run: async (view) => printNote(view, advice),
  })),
);
