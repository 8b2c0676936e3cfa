import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import type { ErrorInfo, MycoError } from '../../src/index.ts';
import type { ViewUpdate } from '../../src/internal.ts';
import { explain } from '../output.ts';
import { approvalLines } from '../tui/approvals.ts';
import { lineFor } from '../tui/event-lines.ts';
import { hanging, paint } from './style.ts';

/** What happened outside any transcript. */
export function newsLines(record: ViewUpdate['records'][number], width: number): string[] {
  switch (record.type) {
    case 'agent.ended':
      if (record.outcome.status === 'done') return [];
      return record.outcome.status === 'cancelled'
        ? [paint('yellow', record.outcome.error.message)]
        : errorLines(record.outcome.error, width);
    case 'approval.requested':
      // The way to answer is shown by the editor, for as long as the request waits.
      return record.waits
        ? approvalLines(record, paint)
            .slice(0, -1)
            .flatMap((line) => wrapTextWithAnsi(line, width))
        : [];
    case 'tool.intent':
    case 'task.started':
    case 'prefix':
    case 'plan.commissioned':
      return [];
    default:
      return wrapTextWithAnsi(lineFor(record, false) ?? '', width).filter(Boolean);
  }
}

export function errorLines(error: ErrorInfo | MycoError, width: number): string[] {
  return hanging(paint('red', '✗'), explain(error).replace(/^ {2}/gm, ''), width);
}
