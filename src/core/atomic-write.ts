import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Glob for the temporary file that is left beside the target if the process is killed during a write. */
export const TEMPORARY_FILES = '.myco-*.tmp';

/** Replaces a file all at once or not at all, keeping its mode and its owner. `path` must not be a symbolic link. */
export function writeAtomically(path: string, bytes: Uint8Array): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  // Renaming over a read-only file would succeed, so check the file's own write permission first.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  // The temporary name is fixed for each target, so that repeating a killed write removes its leftover.
  const name = createHash('sha256').update(basename(path)).digest('hex').slice(0, 16);
  const temporary = join(dirname(path), TEMPORARY_FILES.replace('*', name));
  fs.rmSync(temporary, { force: true });
  const fd = fs.openSync(temporary, 'wx', old ? 0o600 : 0o666);
  try {
    fs.writeFileSync(fd, bytes);
    if (old && process.getuid?.() === 0) fs.fchownSync(fd, old.uid, old.gid);
    if (old) fs.fchmodSync(fd, old.mode);
    fs.fdatasyncSync(fd);
    fs.renameSync(temporary, path);
  } catch (error) {
    fs.rmSync(temporary, { force: true });
    throw error;
  } finally {
    fs.closeSync(fd);
  }
}
