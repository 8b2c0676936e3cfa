import { visibleWidth } from '@earendil-works/pi-tui';
import type { AgentView, Usage } from '../../src/index.ts';
import type { ViewUpdate } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { cost, count, duration, tokens } from '../tui/figures.ts';
import { oneLine } from '../tui/text.ts';
import { STATE_STYLES } from '../tui/tree-table.ts';
import { gistOf } from './feed.ts';
import { fit, paint, verbatim } from './style.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const SPIN_MS = 100;
const NEARLY_FULL = 0.7;

const DOINGS: Partial<Record<AgentView['state'], string>> = {
  queued: 'Waiting for a slot',
  'await-approval': 'Waiting for approval',
  waiting: 'Waiting for others',
  paused: 'Paused',
};

export function spinning(words: string, note: string, width: number): string {
  const frame = SPINNER[Math.floor(Date.now() / SPIN_MS) % SPINNER.length] ?? '';
  const tail = width > 50 ? paint('dim', `  ${note}`) : '';
  return fit(`${paint('cyan', frame)} ${oneLine(words)}`, width - visibleWidth(tail)) + tail;
}

/** What the agent in view is doing, and what it has been told and has yet to read. */
export function activityLines({ agent, draft }: ViewUpdate, seconds: number, hint: string, width: number): string[] {
  const { calls, state, action, steering, isAtWork } = agent;
  if (!isAtWork) return [];
  const thinking = draft?.isCompacting
    ? 'Compacting'
    : draft?.text
      ? 'Writing'
      : gistOf(draft?.reasoning ?? '', 'last') || 'Thinking';
  const doing =
    calls.length > 1
      ? `${calls[0]} (and ${calls.length - 1} more)`
      : (calls[0] ?? action ?? (draft ? thinking : (DOINGS[state] ?? 'Working')));
  const unread = steering.filter(({ read }) => !read).slice(-3);
  return [
    spinning(doing, `${duration(Math.floor(seconds)).replace('.0', '')} · ${hint}`, width),
    ...unread.map(({ text }) => fit(paint('dim', `  unread: ${oneLine(text)}`), width)),
  ];
}

/** The other agents that are at work, in at most `most` lines. */
export function crewLines({ others, othersAtWork }: ViewUpdate, most: number, width: number): string[] {
  if (othersAtWork === 0) return [];
  const shown = others.slice(0, Math.max(0, most - 1));
  const rows = shown.map(({ path, state, action, seconds }) => [
    `  ${oneLine(path.slice(1), 32)}`,
    paint(STATE_STYLES[state] ?? 'cyan', state),
    paint('dim', duration(Math.floor(seconds)).replace('.0', '')),
    paint('dim', oneLine(action ?? '')),
  ]);
  const rest = othersAtWork > shown.length ? `${othersAtWork} agents at work · ` : '';
  return [...columns(rows, [2]), paint('dim', `  ${rest}Ctrl-T steps into one`)].map((line) => fit(line, width));
}

export function approvalNotice({ approvals }: ViewUpdate, width: number): string[] {
  const [first] = approvals;
  if (!first) return [];
  const more = approvals.length > 1 ? ` (and ${approvals.length - 1} more)` : '';
  const key = '  Ctrl-O answers';
  return [
    fit(paint('yellow', `? ${first.agent} asks: ${oneLine(verbatim(first.action))}${more}`), width - key.length) +
      paint('bold', key),
  ];
}

/** In a narrow window it takes two lines, rather than lose a figure. */
export function footerLines({ agent, usage }: ViewUpdate, turn: Usage, width: number): string[] {
  const { model, effort, contextTokens, contextWindow } = agent;
  const share = contextWindow ? contextTokens / contextWindow : 0;
  const context = contextWindow
    ? `${Math.round(share * 100)}% of ${count(contextWindow).replace(/\.0+/, '')}`
    : `${count(contextTokens)} in context`;
  const name = oneLine([model ?? agent.role, effort].filter(Boolean).join(' '));
  const left =
    paint('dim', name) + (model ? paint('dim', ' · ') + paint(share > NEARLY_FULL ? 'yellow' : 'dim', context) : '');
  const right = paint(
    'dim',
    `${model ? `turn ${tokens(turn)} ${cost(turn)} · ` : ''}tree ${tokens(usage)} ${cost(usage)}`,
  );
  const gap = width - 2 - visibleWidth(left) - visibleWidth(right);
  return gap >= 2 ? [` ${left}${' '.repeat(gap)}${right}`] : [left, right].map((line) => fit(` ${line}`, width - 1));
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
