import type { SessionEvent } from '../../src/index.ts';
import { textOf } from '../../src/internal.ts';
import { explain } from '../output.ts';
import { duration } from './figures.ts';
import { printable, type Paint, type Style } from './text.ts';

const RESULT_LINES = 20;

/** An event as a passage of `myco logs`, if it is one. */
export function transcriptEntry(event: SessionEvent, paint: Paint): string | undefined {
  const passage = (style: Style, heading: string, body = ''): string => {
    const time = paint('dim', new Date(event.time).toTimeString().slice(0, 8));
    const lines = printable(body)
      .trimEnd()
      .split('\n')
      .filter((_, index) => index > 0 || body.trim());
    return [`${time} ${paint(style, printable(heading))}`, ...lines.map((line) => `  ${line}`.trimEnd())].join('\n');
  };

  switch (event.type) {
    case 'prompt':
      return passage('cyan', 'reads', textOf(event.content));
    case 'reply': {
      const passages = event.parts.flatMap((part) => {
        if (part.type === 'call') return passage('bold', `calls ${part.name}`, part.arguments);
        return part.text.trim()
          ? passage(part.type === 'text' ? 'bold' : 'dim', part.type === 'text' ? 'says' : 'thinks', part.text)
          : [];
      });
      return [
        ...passages,
        ...(event.stop === 'complete' ? [] : [passage('yellow', `its reply was ${event.stop}`)]),
      ].join('\n');
    }
    case 'tool.result':
      return passage(
        event.isError ? 'red' : 'dim',
        event.isError ? 'error' : 'result',
        shortened(textOf(event.content)),
      );
    case 'approval.requested':
      return passage('yellow', `needs approval ${event.id}, because ${event.reason}`);
    case 'approval.decided':
      return passage('yellow', `${event.allowed ? 'approved' : 'denied'} (${event.by})`, event.reason);
    case 'agent.restarted':
      return passage('yellow', 'restarted', event.reason);
    case 'agent.retry':
      return passage('yellow', `tries again in ${duration(event.waitMs / 1000)}`, event.error.message);
    case 'check':
      return passage(
        event.passed ? 'dim' : 'red',
        `${event.kind} (${event.stage}) ${event.passed ? 'passed' : 'failed'}`,
        event.command,
      );
    case 'task.started':
      return passage('dim', `${event.task} started`);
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
      return outcome.status === 'done'
        ? passage('green', 'done', outcome.summary)
        : passage('red', outcome.status, explain(outcome.error));
    }
    default:
      return undefined;
  }
}

function shortened(output: string): string {
  const lines = output.split('\n');
  const half = RESULT_LINES / 2;
  if (lines.length <= RESULT_LINES + 1) return output;
  return [
    ...lines.slice(0, half),
    `… ${lines.length - RESULT_LINES} more lines; --json has them`,
    ...lines.slice(-half),
  ].join('\n');
}
