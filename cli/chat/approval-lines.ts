/* Draws a request for approval in the chat, where an edit is shown against the file as it is now. */
import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import type { ApprovalView } from '../../src/index.ts';
import { orElse } from '../../src/internal.ts';
import { requestHeading, requestLines } from '../tui/approvals.ts';
import { oneLine } from '../tui/text.ts';
import { readCall, type CallInput } from './call-input.ts';
import { diffLines, diffSummary, proposedDiff } from './diff-lines.ts';
import { paint, revealControls } from './style.ts';

const LARGEST_FILE_BYTES = 1024 * 1024;

export function wrappedRequestLines(approval: ApprovalView, width: number): string[] {
  const { id, tool, input, folder } = approval;
  const wrapped = (lines: string[]): string[] => lines.flatMap((line) => wrapTextWithAnsi(line, width));
  if (folder === undefined) return wrapped(requestLines(approval, paint));
  const edits = readCall({ type: 'call', id, name: tool, arguments: JSON.stringify(input) }).flatMap(
    ({ input: edit }) => {
      const diff = proposedDiff(edit, currentText(edit, folder));
      const title = `  ${paint('bold', oneLine(revealControls(`${edit.command} ${edit.path}`)))} ${paint('dim', diffSummary(diff))}`;
      return [...wrapped([title]), ...diffLines(diff, { width, isOpen: true })];
    },
  );
  return [...wrapped([requestHeading(approval, paint)]), ...edits];
}

function currentText({ path = '', file_text }: CallInput, folder: string): string | undefined {
  const file = resolve(folder, path.replace(/^~(?=\/)/, homedir));
  const text = orElse(undefined, () => {
    const stats = statSync(file);
    return stats.isFile() && stats.size <= LARGEST_FILE_BYTES ? readFileSync(file, 'utf8') : undefined;
  });
  // An old request is drawn again when its chat is resumed, and by then the file has been written.
  return text === file_text ? undefined : text;
}
