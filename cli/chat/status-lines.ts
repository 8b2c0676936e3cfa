import { visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui';
import type { AgentView, Usage } from '../../src/index.ts';
import type { ReplyDraft, ViewUpdate } from '../../src/internal.ts';
import { askerName } from '../tui/approvals.ts';
import { columns } from '../tui/columns.ts';
import { cost, count, duration, roundCount, tokens } from '../tui/format-numbers.ts';
import { oneLine } from '../tui/text.ts';
import { paintState } from '../tui/tree-table.ts';
import { runningOutputLines } from './output-lines.ts';
import { reasoningHeadline } from './transcript-feed.ts';
import { dimLine, truncate, paint, revealControls } from './style.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const SPIN_MS = 100;
const CONTEXT_WARNING_SHARE = 0.7;

const STATE_LABELS: Partial<Record<AgentView['state'], string>> = {
  queued: 'Waiting for a slot',
  'await-approval': 'Waiting for approval',
  waiting: 'Waiting for others',
  paused: 'Paused',
};

export function spinnerLine(words: string, note: string, width: number): string {
  const frame = SPINNER[Math.floor(Date.now() / SPIN_MS) % SPINNER.length] ?? '';
  const tail = width > 50 ? paint('dim', `  ${note}`) : '';
  return truncate(`${paint('cyan', frame)} ${oneLine(words)}`, width - visibleWidth(tail)) + tail;
}

/** A spinner with what the agent in view is doing, and below that the user's messages that the agent has not read yet. */
export function activityLines({ agent, draft }: ViewUpdate, seconds: number, hint: string, width: number): string[] {
  const { calls, state, action, steering, isAtWork } = agent;
  if (!isAtWork) return [];
  const doing = calls[0] ?? action ?? (draft ? draftLabel(draft) : (STATE_LABELS[state] ?? 'Working'));
  const unread = steering.filter(({ read }) => !read).slice(-3);
  return [
    spinnerLine(doing + andMore(calls), `${wholeSeconds(seconds)} · ${hint}`, width),
    ...unread.map(({ text }) => dimLine(`  unread: ${oneLine(text)}`, width)),
  ];
}

/** The end of what each running command has printed, in at most `maxLines` lines in all. */
export function runningLines({ running = [] }: ViewUpdate, maxLines: number, width: number): string[] {
  const printing = running.filter(({ output }) => output.trim());
  const share = Math.floor(maxLines / printing.length);
  return printing.flatMap(({ command, output }) => {
    const heading = running.length > 1 ? [dimLine(`  $ ${oneLine(command)}`, width)] : [];
    return share > heading.length ? [...heading, ...runningOutputLines(output, share - heading.length, width)] : [];
  });
}

/** The other agents that are at work, in at most `maxLines` lines. */
export function otherAgentLines({ others, othersAtWork }: ViewUpdate, maxLines: number, width: number): string[] {
  if (othersAtWork === 0) return [];
  const shown = others.slice(0, Math.max(0, maxLines - 1));
  const rows = shown.map((agent) => [
    `  ${oneLine(agent.path.slice(1), 32)}`,
    paintState(agent, paint),
    paint('dim', wholeSeconds(agent.seconds)),
    paint('dim', oneLine(agent.action ?? '')),
  ]);
  const rest = othersAtWork > shown.length ? `${othersAtWork} agents at work · ` : '';
  return [...columns(rows, [2]), paint('dim', `  ${rest}Ctrl-T steps into one`)].map((line) => truncate(line, width));
}

export function approvalNotice({ approvals, agent }: ViewUpdate, width: number): string[] {
  const [first] = approvals;
  if (!first) return [];
  const key = '  Ctrl-O answers';
  const question = `? ${askerName(first.agent)} asks: ${oneLine(revealControls(first.action))}${andMore(approvals)}`;
  const always = first.always ? [`Ctrl-A always allows \`${first.always}\` in this project`] : [];
  const ways = [
    'Ctrl-Y allows it once',
    ...always,
    ...(first.agent === agent.path ? ['a message declines it'] : []),
  ].join(' · ');
  return [
    truncate(paint('yellow', question), width - key.length) + paint('bold', key),
    ...wrapTextWithAnsi(paint('dim', ways), Math.max(1, width - 2)).map((line) => `  ${line}`),
  ];
}

/** The model, the context used, and the cost of the turn and of the tree. Takes two lines in a narrow window. */
export function footerLines({ agent, usage }: ViewUpdate, turn: Usage, width: number): string[] {
  const { model, effort, contextTokens, contextWindow } = agent;
  const share = contextWindow ? contextTokens / contextWindow : 0;
  const context = contextWindow
    ? `${Math.round(share * 100)}% of ${roundCount(contextWindow)}`
    : `${count(contextTokens)} in context`;
  const name = oneLine([model ?? agent.role, effort].filter(Boolean).join(' '));
  const left =
    paint('dim', name) +
    (model ? paint('dim', ' · ') + paint(share > CONTEXT_WARNING_SHARE ? 'yellow' : 'dim', context) : '');
  const turnUsage = model ? `turn ${tokens(turn)} ${cost(turn)} · ` : '';
  const right = paint('dim', `${turnUsage}tree ${tokens(usage)} ${cost(usage)}`);
  const gap = width - 2 - visibleWidth(left) - visibleWidth(right);
  if (gap >= 2) return [` ${left}${' '.repeat(gap)}${right}`];
  return [left, right].map((line) => truncate(` ${line}`, width - 1));
}

function draftLabel({ isCompacting, text, reasoning }: ReplyDraft): string {
  if (isCompacting) return 'Compacting';
  return text ? 'Writing' : reasoningHeadline(reasoning, 'last') || 'Thinking';
}

/** What follows the first item of a list when the rest are not shown. */
function andMore(items: unknown[]): string {
  return items.length > 1 ? ` (and ${items.length - 1} more)` : '';
}

function wholeSeconds(seconds: number): string {
  return duration(Math.floor(seconds)).replace('.0', '');
}

export function usageSince(now: Usage, then: Usage): Usage {
  return {
    inputTokens: now.inputTokens - then.inputTokens,
    outputTokens: now.outputTokens - then.outputTokens,
    cacheReadTokens: now.cacheReadTokens - then.cacheReadTokens,
    cacheWriteTokens: now.cacheWriteTokens - then.cacheWriteTokens,
    costUsd: now.costUsd === null || then.costUsd === null ? null : now.costUsd - then.costUsd,
  };
}
