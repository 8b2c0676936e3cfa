import type { Evidence, SessionEvent } from '../../src/index.ts';
import { clockTime, someOf, textOf } from '../../src/internal.ts';
import { asWarning, paintStderr } from '../output.ts';
import { SENT_BACK_FREE } from '../wording.ts';
import { approvalLines } from './approvals.ts';
import { count, duration } from './format-numbers.ts';
import { oneLine, type Style } from './text.ts';

const MAX_DETAIL_CHARS = 200;
const MAX_ALERT_CHARS = 2000;

type EventOf<Type extends SessionEvent['type']> = Extract<SessionEvent, { type: Type }>;

/** What the user must see on stderr even under `--json`: a notice, an approval, a question or an outage. */
export function alertLine(event: SessionEvent): string | undefined {
  switch (event.type) {
    case 'notice': {
      const words = oneLine(event.message);
      return event.level === 'warning' ? asWarning(words) : paintStderr('dim', words);
    }
    case 'approval.requested':
      return event.waits ? approvalLines(event, paintStderr).join('\n') : undefined;
    case 'task.asked': {
      const question = oneLine(event.question, MAX_ALERT_CHARS);
      const answer = paintStderr('dim', `  ${howToAnswer(event)}`);
      return `${labelled(event.task, 'yellow', 'asks:')} ${question}\n${answer}`;
    }
    case 'outage.began':
      return `${paintStderr('yellow', `${waitingFor(event)}:`)} ${oneLine(event.error.message, MAX_ALERT_CHARS)}`;
    case 'outage.ended':
      return paintStderr('dim', waitIsOver(event));
    default:
      return undefined;
  }
}

export function howToAnswer({ task }: EventOf<'task.asked'>): string {
  return `myco steer ${oneLine(task.slice(1))} "…" answers it.`;
}

export function waitingFor({ subject, until, time }: EventOf<'outage.began'>): string {
  return `waiting for ${oneLine(subject)} until ${clockTime(until, time)}`;
}

export function compactedLine({ tokensBefore, tokens }: EventOf<'compacted'>): string {
  return `Compacted, from about ${count(tokensBefore)} tokens to ${count(tokens)}.`;
}

export function waitIsOver({ subject }: EventOf<'outage.ended'>): string {
  return `the wait for ${oneLine(subject)} is over`;
}

/** The progress line for an event, if any. With `hasTable`, events that the live table of tasks shows are left out. */
export function progressLine(event: SessionEvent, hasTable: boolean): string | undefined {
  switch (event.type) {
    case 'agent.paused':
      return labelled(event.agent, 'yellow', event.paused ? 'paused' : 'unpaused');
    case 'approval.decided':
      return labelled(event.agent, 'dim', `request ${event.id} ${event.allowed ? 'approved' : 'denied'} (${event.by})`);
    case 'mail':
      return mailLine(event);
    case 'agent.restarted':
      return labelled(event.agent, 'yellow', `restarted, because ${event.reason}`);
    case 'host.restarted':
      return event.host === 'local' ? labelled('/', 'yellow', `${event.reason} Starting another.`) : undefined;
    case 'host.status':
      return event.error
        ? paintStderr('yellow', oneLine(`${event.error.message} ${event.error.hint}`))
        : labelled('/', 'dim', `${event.host} is up.`);
    case 'task.moved':
      return labelled(event.task, 'yellow', `moved from ${event.from} to ${event.host ?? 'local'}`);
    case 'agent.retry':
      // The provider's words come last, since a long line is cut at its end.
      return labelled(event.agent, 'yellow', `${describeNextTry(event)}: ${event.error.message}`);
    case 'tool.intent':
      return event.agent === '/' ? paintStderr('dim', `> ${oneLine(event.action, MAX_DETAIL_CHARS)}`) : undefined;
    case 'task.returned':
      return labelled(event.task, 'yellow', describeReturn(event));
    case 'task.evidence':
      return event.evidence.flatMap((each) => taskEvidenceLine(event.task, each) ?? []).join('\n') || undefined;
    case 'plan.evidence':
      return wholeEvidenceLine(event);
    case 'plan.extended':
      return labelled(event.listing.task, 'cyan', `added to the plan: ${event.spec.title}`);
    case 'plan.changed':
      return labelled(event.plan, 'cyan', describeChange(event));
    case 'task.retried':
      return labelled(event.task, 'yellow', describeRetry(event));
    case 'task.held':
      return labelled(event.task, 'yellow', 'fails the gate, as `verify: none` allows; held for a later task to fix');
    case 'task.started':
      return hasTable ? undefined : labelled(event.task, 'dim', event.host ? `started on ${event.host}` : 'started');
    case 'check':
      return hasTable ? undefined : checkLine(event);
    case 'task.ended':
      return hasTable && event.status !== 'failed' ? undefined : endLine(event);
    default:
      return alertLine(event);
  }
}

function mailLine(mail: EventOf<'mail'>): string | undefined {
  const text = textOf(mail.content);
  if (mail.kind === 'outcome')
    return labelled(mail.from, mail.status === 'done' ? 'dim' : 'red', `${mail.status}: ${text}`);
  return mail.kind === 'message' && mail.from === 'user' ? labelled(mail.to, 'cyan', `steered: ${text}`) : undefined;
}

/** Says when a failed request is tried again. With a `waitMs` of 0 it has used up its retries, and is held by a provider outage. */
export function describeNextTry({ waitMs }: EventOf<'agent.retry'>): string {
  return waitMs > 0 ? `trying again in ${duration(waitMs / 1000)}` : 'held up';
}

/** Describes an edit of the plan. Removed tasks come first, since a half-written file can remove tasks by accident. */
export function describeChange({ put, removed }: EventOf<'plan.changed'>): string {
  const listed = (ids: string[], what: string): string[] =>
    ids.length === 0 ? [] : [`${someOf(ids)} ${ids.length === 1 ? 'is' : 'are'} ${what}`];
  const putIds = put.map(({ spec }) => spec.id);
  return `the plan has changed: ${[...listed(removed, 'removed'), ...listed(putIds, 'added or edited')].join('; ')}`;
}

export function describeRetry({ needs, model, effort }: EventOf<'task.retried'>): string {
  if (needs) return `starts again after ${needs.join(', ')}, using no attempt`;
  return ['starts again', model && `on ${model}`, effort && `at ${effort} effort`].filter(Boolean).join(' ');
}

function describeReturn({ challenges, error }: EventOf<'task.returned'>): string {
  return `${challenges ? `sent ${SENT_BACK_FREE}` : 'back to its worker'}: ${error.message}`;
}

/** A check that fails has no line of its own, since the line that sends the work back or ends the task quotes it. */
function taskEvidenceLine(task: string, { check, outcome, detail }: Evidence): string | undefined {
  if (outcome === 'flagged') return labelled(task, 'yellow', `flagged: ${detail}`);
  return check === 'review' && outcome === 'passed' ? labelled(task, 'dim', detail) : undefined;
}

function wholeEvidenceLine({
  plan,
  evidence: { check, outcome, detail },
}: EventOf<'plan.evidence'>): string | undefined {
  if (outcome === 'skipped') return undefined;
  return labelled(
    plan,
    outcome === 'passed' ? 'dim' : 'yellow',
    check === 'review' ? `review of the whole: ${detail}` : detail,
  );
}

function checkLine({ task, tasks, stage, kind, passed, seconds }: EventOf<'check'>): string | undefined {
  // These two stages get no line, since the evidence that follows explains them. At `fail-first` the gate is meant to fail.
  if (stage === 'fail-first' || stage === 'accept') return undefined;
  const what = `${kind}${stage === 'merged' ? ' on the merged result' : ''}`;
  const subject = task ?? `/${tasks?.map((address) => address.slice(1)).join(', ') ?? `(${stage})`}`;
  return labelled(subject, 'dim', `${what} ${passed ? 'passed' : 'failed'} in ${duration(seconds)}`);
}

function endLine({ task, status, commit, error }: EventOf<'task.ended'>): string | undefined {
  if (status === 'done') return labelled(task, 'green', commit ? `merged as ${commit.slice(0, 7)}` : 'done');
  return error && labelled(task, 'red', `${status}: ${error.message}`);
}

function labelled(address: string, style: Style, message: string): string {
  const name = address === '/' ? '' : `${paintStderr('bold', address.slice(1))}: `;
  return name + paintStderr(style, oneLine(message, MAX_DETAIL_CHARS));
}
