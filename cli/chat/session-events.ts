import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import type { ErrorInfo, MycoError } from '../../src/index.ts';
import type { ViewUpdate } from '../../src/internal.ts';
import { explain } from '../output.ts';
import { progressLine } from '../tui/event-lines.ts';
import { wrappedRequestLines } from './approval-lines.ts';
import { wrapWithBullet, paint } from './style.ts';

/** Draws a record that is not part of a conversation, such as a task's end, a retry or a request for approval. */
export function sessionEventLines(record: ViewUpdate['records'][number], width: number): string[] {
  switch (record.type) {
    case 'agent.ended':
      if (record.outcome.status === 'done') return [];
      return record.outcome.status === 'cancelled'
        ? [paint('yellow', record.outcome.error.message)]
        : errorLines(record.outcome.error, width);
    case 'approval.requested':
      // No hint on how to answer: `approvalNotice` shows one above the editor while the request waits.
      return record.waits ? wrappedRequestLines(record, width) : [];
    case 'tool.intent':
    case 'task.started':
    case 'prefix':
    case 'plan.commissioned':
      return [];
    default:
      return wrapTextWithAnsi(progressLine(record, false) ?? '', width).filter(Boolean);
  }
}

export function errorLines(error: ErrorInfo | MycoError, width: number): string[] {
  return wrapWithBullet(paint('red', '✗'), explain(error).replace(/^ {2}/gm, ''), width);
}
