import { createHash } from 'node:crypto';
import type { ChangedFile, FileVersion } from '../../src/task/change.ts';

/** Files by path. A number is the size of a binary file, and null is a file that is absent. */
export type Tree = Record<string, string | number | null>;

/** The change that `edits` make to `tree`, as `readChange` would give it. */
export function changeTo(tree: Tree, edits: Tree): ChangedFile[] {
  return Object.keys(edits)
    .filter((path) => edits[path] !== (tree[path] ?? null))
    .map((path) => ({ path, before: versionOf(path, tree[path]), after: versionOf(path, edits[path]) }));
}

function versionOf(path: string, content: Tree[string] | undefined): FileVersion | undefined {
  if (content === null || content === undefined) return undefined;
  const id = createHash('sha1').update(String(content)).digest('hex');
  const isText = typeof content === 'string';
  return { path, mode: '100644', id, bytes: isText ? content.length : content, text: isText ? content : undefined };
}
