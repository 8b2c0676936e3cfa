import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';

/** Replaces a file all at once or not at all, keeping its mode and its owner. `path` must not be a symbolic link. */
export function writeAtomically(path: string, bytes: Uint8Array): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  // A rename would get past the file's own permissions.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  const temporary = join(dirname(path), `.myco-${randomUUID()}.tmp`);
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
