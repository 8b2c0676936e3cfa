import { mkdirSync, renameSync, rmdirSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { stageWrite, temporaryFor, writeAtomically } from '../../core/atomic-write.ts';
import { orElse } from '../../core/errors.ts';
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
