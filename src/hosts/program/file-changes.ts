import { mkdirSync, renameSync, rmdirSync, rmSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { stageWrite, temporaryFor, writeAtomically } from '../../core/atomic-write.ts';
import { isBinary } from '../../core/encoding.ts';
import { orElse } from '../../core/errors.ts';
import { diffOfTexts, type FileDiff } from '../../core/file-diff.ts';
import { isUnder } from '../../core/paths.ts';

export interface FileChange {
  path: string;
  /** Undefined if there is no such file yet. */
  before: Buffer | undefined;
  /** Undefined if the file is to be deleted. */
  after: Buffer | undefined;
  /** The permissions of the file that a patch moves to this path, if it moves one. */
  mode?: number;
}

/**
 * Writes and deletes files, and leaves them all as they were if any step fails. Whatever is likely to fail, for want of
 * room or permission, is done before the first file is replaced.
 */
export function changeAllOrNone(changes: FileChange[]): void {
  const undoSteps: (() => void)[] = [];
  const deleted = changes.filter(({ after }) => !after).map(({ path }) => path);
  try {
    const commits = changes.flatMap((change) => (change.after ? stage(change, change.after, undoSteps) : []));
    for (const path of deleted) {
      renameSync(path, temporaryFor(path));
      undoSteps.push(() => renameSync(temporaryFor(path), path));
    }
    for (const commit of commits) commit();
  } catch (error) {
    for (const undo of undoSteps.reverse()) orElse(undefined, undo);
    throw error;
  }
  for (const path of deleted) rmSync(temporaryFor(path));
}

/** A file's name as it is shown: relative to the agent's folder, if it is in there. */
export function nameWithin(folder: string | undefined, path: string): string {
  return folder !== undefined && isUnder(path, folder) ? relative(folder, path) : path;
}

export function diffOfChange(name: string, before: Buffer | undefined, after: Buffer | undefined): FileDiff {
  if (!after && !before) return { ...diffOfTexts(name, '', undefined), note: 'a link' };
  if (!before || !isBinary(before)) return diffOfTexts(name, before?.toString(), after?.toString());
  return { ...diffOfTexts(name, '', after?.toString()), note: `was ${before.length} bytes of binary data` };
}

/** Prepares one write, and returns the function that completes it. */
function stage({ path, before, mode }: FileChange, after: Buffer, undoSteps: (() => void)[]): () => void {
  const firstMade = mkdirSync(dirname(path), { recursive: true });
  undoSteps.push(() => {
    for (let folder = dirname(path); firstMade && isUnder(folder, firstMade); folder = dirname(folder))
      rmdirSync(folder);
  });
  const write = stageWrite(path, after, mode);
  let undo = (): void => write.discard();
  undoSteps.push(() => undo());
  return () => {
    write.commit();
    undo = () => (before ? writeAtomically(path, before) : rmSync(path));
  };
}
