import { statSync } from 'node:fs';
import { toolFailure } from '../../core/errors.ts';
import { boundedDiffs } from '../../core/file-diff.ts';
import { asImage } from '../../core/images.ts';
import { text } from '../../core/messages.ts';
import { spelledAsOnDisk } from '../../core/nearest-path.ts';
import type { Edit, HostApi } from '../protocol.ts';
import { isStale, missingFile, readEditable, refuseBinary, refuseIfStale, fileStamp } from './editable-files.ts';
import { changeAllOrNone, diffOfChange, nameWithin } from './file-changes.ts';
import { linesOf, listing, numbered } from './file-views.ts';
import { patchFiles } from './patch-files.ts';
import { realPathWithin } from './paths.ts';
import { insertAfterLine, occurrences, replaceText, rewrite, type Edited } from './text-edits.ts';

const CONTEXT_LINES = 3;
const REINDENTED = '[old_str was indented otherwise than the file, so it and new_str were re-indented.]';
const HAS_UNSEEN_CHANGES = '[The file has other changes that you have not viewed. They are kept.]';

type Request = Parameters<HostApi['edit']>[0];
type Answer = Awaited<ReturnType<HostApi['edit']>>;
type Change = Exclude<Edit, { command: 'view' | 'patch' }>;

/** Views or changes files. It is synchronous, so no other agent's edit can run between the stamp check and the write. */
export function edit(request: Request): Answer {
  const { edit: wanted, path, within } = request;
  if (wanted.command === 'patch') return patchFiles(wanted.files, { folder: path, within, stamps: wanted.stamps });
  const found = { ...request, path: spelledAsOnDisk(path) };
  return wanted.command === 'view' ? view(found, wanted.view_range) : change(found, wanted);
}

function view(request: Request, [first, last]: [number, number] = [1, -1]): Answer {
  const { path, folder, outputBytes, viewBytes = outputBytes } = request;
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return { content: text(listing(path, outputBytes)) };
  const bytes = readEditable(path);
  if (!bytes) throw missingFile(path, folder);
  const stamp = fileStamp(bytes);
  const image = asImage(bytes);
  if (image) return { content: [...text(`${path}:`), image], stamp };
  refuseBinary(path, bytes);

  const lines = linesOf(bytes);
  if (lines.length === 0) return { content: text('The file is empty.'), stamp };
  if (first < 1 || first > lines.length || (last !== -1 && last < first)) {
    throw toolFailure(`view_range must be [first, last] within 1 to ${lines.length}; -1 as last means the end.`);
  }
  return { content: text(numbered(lines, first, last === -1 ? lines.length : last, viewBytes)), stamp };
}

function change({ path, folder, stamp, within, outputBytes }: Request, wanted: Change): Answer {
  const target = realPathWithin(path, within);
  const before = readEditable(target);
  // If `old_str` still occurs exactly once, replacing it undoes no one's change, so the stamp need not match.
  const isAnchored = before && wanted.command === 'str_replace' && occurrences(before, wanted.old_str) === 'one';
  if (!isAnchored) refuseIfStale(path, before, stamp);
  if (!before && wanted.command !== 'create') throw missingFile(path, folder, ' Use create to make it.');
  if (before && wanted.command !== 'create') refuseBinary(path, before);

  const { bytes, line, count = 1, isReindented } = apply(before ?? Buffer.alloc(0), wanted);
  changeAllOrNone([{ path: target, before, after: bytes }]);
  const diffs = boundedDiffs([diffOfChange(nameWithin(folder, path), before, bytes)]);

  if (wanted.command === 'create') return { content: text(`Wrote ${path}.`), stamp: fileStamp(bytes), diffs };
  const added = (wanted.command === 'insert' ? wanted.insert_text : wanted.new_str).split('\n').length - 1;
  const around = numbered(linesOf(bytes), Math.max(1, line - CONTEXT_LINES), line + added + CONTEXT_LINES, outputBytes);
  const where = count > 1 ? ` in ${count} places. The first` : '';
  const hasUnseenChanges = isStale(before, stamp);
  const lines = [`Edited ${path}${where}:`, around, isReindented && REINDENTED, hasUnseenChanges && HAS_UNSEEN_CHANGES];
  // If the file had changes that the agent has not seen, the old stamp is kept, so that it must view them before it overwrites them.
  return { content: text(lines.filter(Boolean).join('\n')), stamp: hasUnseenChanges ? stamp : fileStamp(bytes), diffs };
}

function apply(file: Buffer, wanted: Change): Edited {
  switch (wanted.command) {
    case 'create':
      return rewrite(file, wanted.file_text);
    case 'str_replace':
      return replaceText(file, wanted.old_str, wanted.new_str, wanted.replace_all);
    case 'insert':
      return insertAfterLine(file, wanted.insert_line, wanted.insert_text);
  }
}
