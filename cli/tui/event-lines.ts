import type { SessionEvent } from '../../src/index.ts';
import { textOf } from '../../src/internal.ts';
import { paint } from '../output.ts';
import { approvalLines } from './approvals.ts';
import { duration } from './figures.ts';
import { oneLine, type Style } from './text.ts';

const LONGEST_DETAIL = 200;

type EventOf<Type extends SessionEvent['type']> = Extract<SessionEvent, { type: Type }>;

/** What a person must hear even when the events themselves go to a program. */
export function alertFor(event: SessionEvent): string | undefined {
  if (event.type === 'notice') {
    const words = oneLine(event.message);
    return event.level === 'warning' ? `${paint('yellow', 'warning:')} ${words}` : paint('dim', words);
  }
  return event.type === 'approval.requested' && event.waits ? approvalLines(event, paint).join('\n') : undefined;
}

/** The line that an event deserves, if any. Beside a live board, that is only what the board will not go on showing. */
export function lineFor(event: SessionEvent, hasBoard: boolean): string | undefined {
  switch (event.type) {
    case 'agent.paused':
      return about(event.agent, 'yellow', event.paused ? 'paused' : 'unpaused');
    case 'approval.decided':
      return about(event.agent, 'dim', `request ${event.id} ${event.allowed ? 'approved' : 'denied'} (${event.by})`);
    case 'mail':
      if (event.kind === 'outcome')
        return about(event.from, event.status === 'done' ? 'dim' : 'red', `${event.status}: ${textOf(event.content)}`);
      return event.kind === 'message' && event.from === 'user'
        ? about(event.to, 'cyan', `steered: ${textOf(event.content)}`)
        : undefined;
    case 'agent.restarted':
      return about(event.agent, 'yellow', `restarted, because ${event.reason}`);
    case 'host.restarted':
      return event.host === 'local' ? about('/', 'yellow', `${event.reason} Starting another.`) : undefined;
    case 'host.status':
      return event.error
        ? paint('yellow', oneLine(`${event.error.message} ${event.error.hint}`))
        : about('/', 'dim', `${event.host} is up.`);
    case 'task.moved':
      return about(event.task, 'yellow', `moved from ${event.from} to ${event.host ?? 'local'}`);
    case 'agent.retry':
      return about(event.agent, 'yellow', `${event.error.message}; trying again in ${duration(event.waitMs / 1000)}`);
    case 'tool.intent':
      return event.agent === '/' ? paint('dim', `> ${oneLine(event.action, LONGEST_DETAIL)}`) : undefined;
    case 'task.returned':
      return about(event.task, 'yellow', `back to its worker: ${event.error.message}`);
    case 'task.held':
      return about(event.task, 'yellow', 'red, as it may be; held until a later task makes the gate pass');
    case 'task.started':
      return hasBoard ? undefined : about(event.task, 'dim', event.host ? `started on ${event.host}` : 'started');
    case 'check':
      return hasBoard ? undefined : checkLine(event);
    case 'task.ended':
      return hasBoard && event.status !== 'failed' ? undefined : endLine(event);
    default:
      return alertFor(event);
  }
}

function checkLine({ task, tasks, stage, kind, passed, seconds }: EventOf<'check'>): string {
  const what = `${kind}${stage === 'merged' ? ' on the merged result' : ''}`;
  return about(
    task ?? `/${tasks?.map((address) => address.slice(1)).join(', ') ?? `(${stage})`}`,
    'dim',
    `${what} ${passed ? 'passed' : 'failed'} in ${duration(seconds)}`,
  );
}

function endLine({ task, status, commit, error }: EventOf<'task.ended'>): string | undefined {
  if (status === 'done') return about(task, 'green', commit ? `merged as ${commit.slice(0, 7)}` : 'done');
  return error && about(task, 'red', `${status}: ${error.message}`);
}

function about(address: string, style: Style, news: string): string {
  const name = address === '/' ? '' : `${paint('bold', address.slice(1))}: `;
  return name + paint(style, oneLine(news, LONGEST_DETAIL));
}
