/* What the `attention` and `session_end` hooks are told. Each `text` stands alone, to be read on a phone. */
import { basename } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { ROOT } from '../core/address.ts';
import { startOf } from '../core/cuts.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { clockTime } from '../core/clock-time.ts';
import { shellWord } from '../core/shell-word.ts';
import type { Ending, EntryOf, RolloutRecord } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';

/** The most characters of each part of an alert, so that its `text`, which ends with a myco command, fits a push notification. */
const LONGEST = { title: 60, item: 160, quote: 600 };
const MOST_ITEMS = 5;

export type LongWait = Omit<EntryOf<'outage.began'>, 'type'>;

export interface Alert {
  kind: 'question' | 'approval' | 'failed' | 'wait';
  /** The task's id, or a path such as `api/tests` for a nested task. Null if the alert is not about a task. */
  task: string | null;
  text: string;
  [fact: string]: unknown;
}

/** How a run ended, as its result has it. */
export interface RunEnd extends Pick<Ending, 'status' | 'text' | 'landed' | 'resumable'> {
  attention: { task: string | null; kind: string; text: string }[];
  error: ErrorInfo | null;
}

/**
 * The alert for a record, if it needs a person. A fleet's record may arrive after the question or approval was settled, and
 * gets none.
 */
export function alertOf(record: RolloutRecord, state: SessionState): Alert | undefined {
  switch (record.type) {
    case 'task.asked': {
      if (state.task(record.task).ending?.status === 'done') return undefined;
      const { question } = record;
      const task = record.task.slice(1);
      const answer = `Answer: ${command(state, `steer ${shellWord(task)} "…"`)}`;
      return { kind: 'question', task, question, text: message(state, `${task} asks: ${quoted(question)}`, answer) };
    }
    case 'approval.requested': {
      const { id, agent, tool, action, reason, waits } = record;
      if (!waits || state.approvals.get(id)?.decision) return undefined;
      const owner = [...state.tasks.keys()].findLast((task) => `${agent}/`.startsWith(`${task}/`));
      const who = agent === ROOT ? 'The agent' : agent.slice(1);
      const text = message(
        state,
        `${who} needs approval, because ${quoted(reason)}: ${quoted(action)}`,
        `Allow: ${command(state, `approve ${shellWord(id)}`)}`,
        `Refuse: ${command(state, `deny ${shellWord(id)}`)}`,
      );
      return { kind: 'approval', task: owner?.slice(1) ?? null, id, agent, tool, action, reason, text };
    }
    case 'task.ended': {
      const { status, error } = record;
      // The user was told of the question when it was asked.
      if (status !== 'failed' || error?.code === 'NeedsAnswer') return undefined;
      const task = record.task.slice(1);
      const retry = `Try again: ${command(state, `retry ${shellWord(task)}`)}`;
      const text = message(state, `${task} failed: ${quoted(error?.message ?? '')}`, retry);
      return { kind: 'failed', task, error, text };
    }
    default:
      return undefined;
  }
}

export function alertOfWait({ subject, error, until }: LongWait, state: SessionState): Alert {
  const text = message(
    state,
    `Waiting for ${quoted(subject)}, until ${clockTime(until)}: ${quoted(error.message)}`,
    quoted(error.hint),
    `If the wait is not over by then, the run pauses. To go on: myco resume ${idOf(state)}`,
  );
  return { kind: 'wait', task: null, subject, error, until, text };
}

/** The facts for `session_end`. `summary` is the result's own text. */
export function factsOfEnd(end: RunEnd, state: SessionState): object {
  const { status, text: summary, landed, resumable, attention, error } = end;
  const items = attention
    .slice(0, MOST_ITEMS)
    .map(({ task, kind, text }) => `- ${task ?? 'the plan'} (${kind}): ${quoted(text, LONGEST.item)}`);
  const text = message(
    state,
    `The run ${status === 'failed' ? 'has' : 'is'} ${status}. ${quoted(summary)}`.trim(),
    ...(error && error.message !== summary ? [quoted(error.message)] : []),
    ...items,
    ...(attention.length > MOST_ITEMS ? [`- and ${attention.length - MOST_ITEMS} more`] : []),
    ...nextSteps(end, state),
  );
  return { status, summary, landed, pullRequest: state.pullRequest.link, resumable, attention, error, text };
}

function nextSteps({ resumable, attention, error }: RunEnd, state: SessionState): string[] {
  const has = (wanted: string): boolean => attention.some(({ task, kind }) => task !== null && kind === wanted);
  const budget = error?.code === 'BudgetExhausted' ? ' --budget USD' : '';
  const steps = [
    resumable && `Go on: myco resume ${idOf(state)}${budget}`,
    !resumable && has('question') && `Answer: ${command(state, 'retry TASK -p "…"')}`,
    !resumable && has('failed') && `Try again: ${command(state, 'retry')}`,
    `Details: myco report ${idOf(state)}`,
  ];
  return steps.filter((step) => step !== false);
}

function message(state: SessionState, ...lines: string[]): string {
  const { project = '', title = '' } = state.header ?? {};
  const names = [basename(project), state.meta.title || title].map((name) => quoted(name, LONGEST.title));
  return [`myco: ${names.filter(Boolean).join(', ')}`, ...lines].join('\n');
}

function command(state: SessionState, words: string): string {
  return `myco ${words} --session ${idOf(state)}`;
}

function idOf({ header }: SessionState): string {
  return header?.id ?? '';
}

/** Someone else's words as one plain line, which can neither control a terminal nor pass for a line of myco's. */
function quoted(words: string, longest = LONGEST.quote): string {
  const line = stripVTControlCharacters(words)
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
    .trim();
  return (line.length > longest ? `${startOf(line, longest - 1)}…` : line).toWellFormed();
}
