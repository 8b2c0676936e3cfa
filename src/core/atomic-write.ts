import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Glob for the temporary file that is left beside the target if the process is killed during a write. */
export const TEMPORARY_FILES = '.myco-*.tmp';

/** A write that has its room on the disk and its permission, but has not yet replaced the file's content. */
export interface StagedWrite {
  commit(): void;
  discard(): void;
}

/** Replaces a file all at once or not at all, keeping its mode and its owner. A symbolic link is replaced, not followed. */
export function writeAtomically(path: string, bytes: Uint8Array): void {
  const write = stageWrite(path, bytes);
  try {
    write.commit();
  } catch (error) {
    write.discard();
    throw error;
  }
}

/** Prepares a write. `mode`, if given, replaces the file's own. */
export function stageWrite(path: string, bytes: Uint8Array, mode?: number): StagedWrite {
  const found = fs.lstatSync(path, { throwIfNoEntry: false });
  const old = found?.isSymbolicLink() ? undefined : found;
  // Renaming over a read-only file would succeed, so check the file's own write permission first.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  if (old && old.nlink > 1) return stageInPlace(path, bytes, old.size);

  const temporary = temporaryFor(path);
  const discard = (): void => fs.rmSync(temporary, { force: true });
  discard();
  const keptMode = mode ?? old?.mode;
  withFile(fs.openSync(temporary, 'wx', keptMode === undefined ? 0o666 : 0o600), discard, (fd) => {
    fs.writeFileSync(fd, bytes);
    if (old && process.getuid?.() === 0) fs.fchownSync(fd, old.uid, old.gid);
    if (keptMode !== undefined) fs.fchmodSync(fd, keptMode);
  });
  return { commit: () => fs.renameSync(temporary, path), discard };
}

/** The temporary name is fixed for each target, so that repeating a killed write removes its leftover. */
export function temporaryFor(path: string): string {
  const name = createHash('sha256').update(basename(path)).digest('hex').slice(0, 16);
  return join(dirname(path), TEMPORARY_FILES.replace('*', name));
}

/**
 * A file with hard links is written in place, since a rename would leave its other names with the old content. The bytes beyond
 * the old size are appended first, so that a full disk fails the write while the old content is still intact.
 */
function stageInPlace(path: string, bytes: Uint8Array, oldSize: number): StagedWrite {
  const discard = (): void => fs.truncateSync(path, oldSize);
  withFile(fs.openSync(path, 'a'), discard, (fd) => fs.writeFileSync(fd, bytes.subarray(oldSize)));
  const commit = (): void =>
    withFile(fs.openSync(path, 'r+'), discard, (fd) => {
      fs.writeFileSync(fd, bytes);
      fs.ftruncateSync(fd, bytes.length);
    });
  return { commit, discard };
}

function withFile(fd: number, onFailure: () => void, write: (fd: number) => void): void {
  try {
    write(fd);
    fs.fdatasyncSync(fd);
  } catch (error) {
    onFailure();
    throw error;
  } finally {
    fs.closeSync(fd);
  }
}
