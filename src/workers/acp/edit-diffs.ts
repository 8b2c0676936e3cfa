/* An external agent may report only the piece of a file that it changed. The file itself gives line numbers and context. */
import { posix } from 'node:path';
import { fallBackTo } from '../../core/errors.ts';
import { boundedDiffs, diffOfFragment, diffOfTexts, type FileDiff } from '../../core/file-diff.ts';
import { isUnder } from '../../core/paths.ts';
import type { HostApi } from '../../hosts/protocol.ts';
import { diffsOf, type ExternalCall } from './plain-calls.ts';

interface Files {
  folder: string;
  api: Pick<HostApi, 'readFile'>;
}

/** One diff for each piece that a finished call has reported. */
export async function diffsOfEdit(call: ExternalCall, { folder, api }: Files): Promise<FileDiff[]> {
  const texts = new Map<string, string | null>();
  const diffs: FileDiff[] = [];
  const pieces = diffsOf(call);
  // The pieces are undone from the last to the first, which gives the file as it was before each.
  for (const [index, { path: given, oldText, newText }] of [...pieces.entries()].reverse()) {
    const path = posix.resolve(folder, given);
    const name = isUnder(path, folder) ? posix.relative(folder, path) : path;
    if (!oldText) {
      diffs.unshift(diffOfTexts(name, undefined, newText));
      continue;
    }
    const after = texts.has(path) ? texts.get(path) : await api.readFile({ path }).catch(fallBackTo(null));
    const before = typeof after === 'string' ? undone(after, oldText, newText, call.locations?.[index]?.line) : null;
    texts.set(path, before);
    diffs.unshift(before === null ? diffOfFragment(name, oldText, newText) : diffOfTexts(name, before, after ?? ''));
  }
  return boundedDiffs(diffs);
}

/** The file with `newText` changed back to `oldText`. Null unless `newText` occurs exactly once, or starts at `line`. */
function undone(file: string, oldText: string, newText: string, line: number | null | undefined): string | null {
  const first = file.indexOf(newText);
  if (first === -1 || (newText === '' && file !== '')) return null;
  const isUnique = first === file.lastIndexOf(newText);
  const lineStart = line ? file.split('\n', line - 1).reduce((sum, { length }) => sum + length + 1, 0) : -1;
  const at = isUnique ? first : lineStart;
  if (at === -1 || !file.startsWith(newText, at)) return null;
  return file.slice(0, at) + oldText + file.slice(at + newText.length);
}
