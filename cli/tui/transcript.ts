import type { Evidence, SessionEvent } from '../../src/index.ts';
import { textOf } from '../../src/internal.ts';
import { explain } from '../output.ts';
import { commandResult, EVIDENCE_LABELS, SENT_BACK_FREE, STAGE_LABELS } from '../wording.ts';
import { describeChange, describeNextTry, describeRetry, howToAnswer, waitingFor, waitIsOver } from './event-lines.ts';
import { printable, type Paint, type Style } from './text.ts';

const MAX_RESULT_LINES = 20;

/** Formats an event for `myco logs`. Undefined for events that the transcript does not show. */
export function transcriptEntry(event: SessionEvent, paint: Paint, isReviewer: boolean): string | undefined {
  const passage = (style: Style, heading: string, body = ''): string => {
    const time = paint('dim', new Date(event.time).toTimeString().slice(0, 8));
    const lines = body.trim() ? printable(body).trimEnd().split('\n') : [];
    return [`${time} ${paint(style, printable(heading))}`, ...lines.map((line) => `  ${line}`.trimEnd())].join('\n');
  };
  const finding = (subject: string, { check, outcome, detail }: Evidence): string =>
    passage(outcome === 'passed' ? 'dim' : 'yellow', `${check} of ${subject}: ${EVIDENCE_LABELS[outcome]}`, detail);

  switch (event.type) {
    case 'prompt':
      return passage('cyan', 'reads', textOf(event.content));
    case 'reply': {
      const passages = event.parts.flatMap((part) => {
        if (part.type === 'call') return passage('bold', `calls ${part.name}`, part.arguments);
        if (!part.text.trim()) return [];
        return part.type === 'text' ? passage('bold', 'says', part.text) : passage('dim', 'thinks', part.text);
      });
      if (event.stop !== 'complete') passages.push(passage('yellow', `its reply was ${event.stop}`, event.reason));
      return passages.join('\n');
    }
    case 'tool.result': {
      const output = elideMiddle(textOf(event.content));
      return event.isError ? passage('red', 'error', output) : passage('dim', 'result', output);
    }
    case 'approval.requested':
      return passage('yellow', `needs approval ${event.id}, because ${event.reason}`);
    case 'approval.decided':
      return passage('yellow', `${event.allowed ? 'approved' : 'denied'} (${event.by})`, event.reason);
    case 'agent.restarted':
      return passage('yellow', 'restarted', event.reason);
    case 'agent.retry':
      return passage('yellow', describeNextTry(event), event.error.message);
    case 'check': {
      if (event.stage === 'fail-first')
        return passage('dim', `${event.kind} ${STAGE_LABELS[event.stage]} is ${commandResult(event)}`, event.command);
      const heading = `${event.kind} (${event.stage}) ${event.passed ? 'passed' : 'failed'}`;
      return passage(event.passed ? 'dim' : 'red', heading, event.command);
    }
    case 'task.started':
      return passage('dim', `${event.task} started`);
    case 'task.returned': {
      const where = event.challenges ? SENT_BACK_FREE : `back, in attempt ${event.attempt}`;
      return passage('yellow', `${event.task} sent ${where}`, event.error.message);
    }
    case 'task.evidence': {
      const shown = event.evidence.filter(isNews).map((each) => finding(event.task, each));
      return shown.join('\n') || undefined;
    }
    case 'plan.evidence':
      return finding('the whole', event.evidence);
    case 'plan.extended':
      return passage('cyan', `${event.listing.task} added to the plan`, event.spec.title);
    case 'plan.changed':
      return passage('cyan', describeChange(event));
    case 'task.retried':
      return passage('yellow', `${event.task} ${describeRetry(event)}`);
    case 'task.asked':
      return passage('yellow', `${event.task} asks`, `${event.question}\n${howToAnswer(event)}`);
    case 'outage.began':
      return passage('yellow', waitingFor(event), event.error.message);
    case 'outage.ended':
      return passage('dim', waitIsOver(event));
    case 'task.ended':
      return passage('dim', `${event.task} ended: ${event.status}`);
    case 'session.resumed':
      return passage('yellow', 'session resumed');
    case 'session.ended':
      return event.resumable
        ? passage('yellow', `session ${event.status}`, event.error ? explain(event.error) : event.text)
        : undefined;
    case 'notice':
      return passage('yellow', event.level, event.message);
    case 'agent.ended': {
      const { outcome } = event;
      if (isReviewer && outcome.status === 'failed' && outcome.summary !== undefined)
        return passage('yellow', 'objects', outcome.summary);
      return outcome.status === 'done'
        ? passage('green', 'done', outcome.summary)
        : passage('red', outcome.status, explain(outcome.error));
    }
    default:
      return undefined;
  }
}

/** Whether a task's evidence is worth an entry. A failure is quoted where the work goes back or the task ends. */
function isNews({ check, outcome }: Evidence): boolean {
  return outcome === 'flagged' || (outcome === 'passed' && (check === 'review' || check === 'fail-first'));
}

function elideMiddle(output: string): string {
  const lines = output.split('\n');
  const half = MAX_RESULT_LINES / 2;
  if (lines.length <= MAX_RESULT_LINES + 1) return output;
  const gap = `… ${lines.length - MAX_RESULT_LINES} more lines; --json has them`;
  return [...lines.slice(0, half), gap, ...lines.slice(-half)].join('\n');
}
