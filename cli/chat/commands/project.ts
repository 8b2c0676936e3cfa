/* Commands that work on the project. */
import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { MycoError } from '../../../src/index.ts';
import { pendingTrust, startDraft } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { cost } from '../../tui/format-numbers.ts';
import { revealControls } from '../style.ts';
import { trustLines } from '../trust-lines.ts';
import type { View } from '../view.ts';
import { printNote, requireIdleChat, requireOwnChat, type SlashCommand } from './command.ts';
import { freeMarkdownName, pathOf } from './new-files.ts';

const MOST_WORDS_IN_NAME = 4;

const INIT_PROMPT = `Write AGENTS.md at the top of this project, for coding agents that are new to it. If it exists, improve it, and keep what is still true.

Read the README, the build files, the CI config, and any CLAUDE.md or other agents' rules first. Say how to build, lint, run the tests and run one test; how the code is laid out; and which conventions a newcomer would miss. Leave out general advice, what CLAUDE.md already says, and whatever you have not checked. Keep it under 100 lines, and change no other file.`;

export const PROJECT_COMMANDS: SlashCommand[] = [
  {
    name: 'init',
    terminalOnly: true,
    description: 'Have the agent write or improve AGENTS.md',
    async run(view, wishes) {
      await requireOwnChat(view).stepInto('/');
      view.beginTurn();
      await (await view.control()).steer({ agent: '/', text: `${INIT_PROMPT}\n\n${wishes}`.trim(), interrupt: false });
    },
  },
  {
    name: 'review',
    terminalOnly: true,
    argument: '[BRANCH|RANGE]',
    description: 'Have a fresh agent review the uncommitted changes, or those',
    async run(view, target) {
      const { reviewer, subject } = await (await view.control()).review({ target: target || undefined });
      printNote(view, `${reviewer} is reviewing ${subject}. It can only read.`);
    },
  },
  {
    name: 'plan',
    terminalOnly: true,
    argument: 'GOAL',
    description: 'Draft a plan, and offer to run it',
    async run(view, goal) {
      if (!goal)
        throw usageError('myco has no plan mode.', '`/plan GOAL` drafts a plan, and changes none of your files.');
      view.runInBackground(draftPlan(requireOwnChat(view), goal));
    },
  },
  {
    name: 'trust',
    terminalOnly: true,
    description: "Show the project's settings that need trust, and accept them",
    async run(view) {
      const { settings, accept } = await pendingTrust(requireOwnChat(view).options);
      if (settings.length === 0) return printNote(view, 'No setting of this project is waiting for trust.');
      requireIdleChat(view);
      view.print(...trustLines(settings, view.options.cwd ?? process.cwd(), view.display.width));
      const answer = await view.display.choose('These can run commands, redirect keys or loosen guards. Trust them?', [
        { value: 'no', label: 'No' },
        { value: 'yes', label: 'Yes, until any of them changes' },
      ]);
      if (answer !== 'yes') return printNote(view, 'They stay ignored.');
      accept();
      await view.reload();
      printNote(view, 'They are trusted, and apply to this chat.');
    },
  },
];

/** The draft is a session of its own, with the chat's model and what is left of its budget. The chat pays for it. */
async function draftPlan(view: View, goal: string): Promise<void> {
  const { cwd, env } = view.options;
  const { model, effort, sandbox } = view.latest.terms;
  const words = goal.toLowerCase().match(/[\p{L}\d]{1,20}/gu) ?? [];
  const output = freeMarkdownName(view.options, ['plan', ...words.slice(0, MOST_WORDS_IN_NAME)].join('-'));
  const spending = (await (await view.control()).tree()).budget;
  const budget = spending ? spending.limitUsd - spending.chargedUsd : undefined;
  if (budget !== undefined && budget <= 0)
    throw usageError("The chat's budget is spent.", '`myco -c --budget USD` raises it.');

  const warnings: string[] = [];
  const { session, status, error, text, usage } = await view.runLocally('Drafting a plan', async (signal) => {
    const run = await startDraft({ cwd, env, model, effort, sandbox, budget, goal, output, signal });
    run.subscribe({
      onEvent: (event) => event.type === 'notice' && event.level === 'warning' && warnings.push(event.message),
    });
    return run.result;
  });
  await (await view.control()).chargeDraft({ draft: session, usage });
  if (status === 'cancelled') return printNote(view, 'The draft is stopped.');
  if (status !== 'done') throw error ? new MycoError(error.code, error.message, error) : usageError(text);

  const plan = view.sources.textOfFile(pathOf(view.options, output));
  // The plan is shown as it is written, since Markdown would take the `*` and `\` out of the commands that it runs.
  const lines = (plan ?? text).trimEnd().split('\n');
  view.print(...lines.flatMap((line) => wrapTextWithAnsi(revealControls(line), view.display.width)));
  for (const warning of warnings) printNote(view, warning, 'yellow');
  if (!plan) return;
  printNote(view, `Saved as ${output}, at a cost of ${cost(usage)}. \`/orchestrate ${output}\` runs it.`);
  // The question may open while the user is typing, so Enter alone must start nothing.
  const answer = await view.display.choose('Run it now?', [
    { value: 'no', label: 'Not now' },
    { value: 'yes', label: 'Yes, run it' },
  ]);
  if (answer === 'yes') printNote(view, await (await view.control()).orchestrate({ plan: output }));
}
