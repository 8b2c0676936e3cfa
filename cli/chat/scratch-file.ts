import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let folder: string | undefined;
let count = 0;

/** Writes a new file that only the user can read, and that is removed when myco exits. Returns its path. */
export function writeScratchFile(stem: string, extension: string, content: string | Buffer): string {
  folder ??= folderUntilExit();
  const path = join(folder, `${stem}-${++count}.${extension}`);
  writeFileSync(path, content, { flag: 'wx', mode: 0o600 });
  return path;
}

function folderUntilExit(): string {
  const made = mkdtempSync(join(tmpdir(), 'myco-chat-'));
  process.once('exit', () => rmSync(made, { recursive: true, force: true }));
  return made;
}
