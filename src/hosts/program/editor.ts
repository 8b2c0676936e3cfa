import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { toolFailure } from '../../core/errors.ts';
import { writeAtomically } from '../../core/atomic-write.ts';
import { isBinary } from '../../core/encoding.ts';
import { asImage } from '../../core/images.ts';
import { text } from '../../core/messages.ts';
import type { Edit, HostApi } from '../protocol.ts';
import { realPathWithin } from './paths.ts';
import { insertAfterLine, replaceOnce, rewrite, type Edited } from './text-edits.ts';
import { linesOf, listing, numbered } from './file-views.ts';

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const CONTEXT_LINES = 3;

type Request = Parameters<HostApi['edit']>[0];
type Answer = Awaited<ReturnType<HostApi['edit']>>;
type Change = Exclude<Edit, { command: 'view' }>;

/** Views or changes a file. It is synchronous, so no other agent's edit can run between the stamp check and the write. */
export function edit(request: Request): Answer {
  return request.edit.command === 'view' ? view(request, request.edit.view_range) : change(request, request.edit);
}

function view({ path, outputBytes }: Request, [first, last]: [number, number] = [1, -1]): Answer {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return { content: text(listing(path, outputBytes)) };
  const bytes = read(path);
  if (!bytes) throw toolFailure(`${path} does not exist.`);
  const stamp = stampOf(bytes);
  const image = asImage(bytes);
  if (image) return { content: [...text(`${path}:`), image], stamp };
  refuseBinary(path, bytes);

  const lines = linesOf(bytes);
  if (lines.length === 0) return { content: text('The file is empty.'), stamp };
  if (first < 1 || first > lines.length || (last !== -1 && last < first)) {
    throw toolFailure(`view_range must be [first, last] within 1 to ${lines.length}; -1 as last means the end.`);
  }
  return { content: text(numbered(lines, first, last === -1 ? lines.length : last, outputBytes)), stamp };
}

function change({ path, stamp, within, outputBytes }: Request, wanted: Change): Answer {
  const target = realPathWithin(path, within);
  const before = read(target);
  if (before && stamp && stampOf(before) !== stamp) {
    throw toolFailure(`${path} has changed since you last saw it. View it again, then redo the edit.`);
  }
  if (!before && wanted.command !== 'create') throw toolFailure(`${path} does not exist. Use create to make it.`);
  if (before && wanted.command !== 'create') refuseBinary(path, before);

  const { bytes, line } = apply(before ?? Buffer.alloc(0), wanted);
  mkdirSync(dirname(target), { recursive: true });
  writeAtomically(target, bytes);

  if (wanted.command === 'create') return { content: text(`Wrote ${path}.`), stamp: stampOf(bytes) };
  const added = (wanted.command === 'insert' ? wanted.insert_text : wanted.new_str).split('\n').length - 1;
  const around = numbered(linesOf(bytes), Math.max(1, line - CONTEXT_LINES), line + added + CONTEXT_LINES, outputBytes);
  return { content: text(`Edited ${path}:\n${around}`), stamp: stampOf(bytes) };
}

function apply(file: Buffer, wanted: Change): Edited {
  switch (wanted.command) {
    case 'create':
      return rewrite(file, wanted.file_text);
    case 'str_replace':
      return replaceOnce(file, wanted.old_str, wanted.new_str);
    case 'insert':
      return insertAfterLine(file, wanted.insert_line, wanted.insert_text);
  }
}

function read(path: string): Buffer | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile()) throw toolFailure(`${path} is not a regular file.`);
  if (stats.size > MAX_FILE_BYTES) throw toolFailure(`${path} is over 16 MB. Use bash to read or change part of it.`);
  return readFileSync(path);
}

function refuseBinary(path: string, bytes: Buffer): void {
  if (isBinary(bytes)) throw toolFailure(`${path} is binary or UTF-16 (${bytes.length} bytes). Use bash.`);
}

function stampOf(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('base64url').slice(0, 22);
}
