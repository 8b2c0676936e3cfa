import { realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { locate } from '../config/locations.ts';
import { MycoError } from '../core/errors.ts';
import { ANYWHERE, readRequiredFile, UnreadableFile } from '../core/project-file.ts';
import type { Git } from '../git/git.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';

const MAX_FILE_BYTES = 64 * 1024 * 1024;

export interface BlamedCommit {
  id: string;
  author: string;
  subject: string;
}

export interface Blame {
  text: string;
  /** Absent if the line is not committed. `path` is that of the file in the commit, and `git` is in its repository. */
  origin?: { commit: BlamedCommit; path: string; git: Git };
}

/** The commit that last changed a line of the working tree. */
export async function blame(file: string, line: number): Promise<Blame> {
  const { path, text } = readLine(file, line);
  if (!locate(dirname(path), process.env).inGit) {
    const hint = 'myco finds the task behind a line through its commit. `myco report` shows a run that made none.';
    throw new MycoError('RepositoryUnfit', `${file} is not in a git repository.`, { hint });
  }
  // git runs in the file's own folder, which may be in a submodule.
  const [git, name] = [gitWithoutHost(dirname(path), process.env), basename(path)];
  const isTracked = (await git.run(['ls-files', '--', name])) !== '';
  if (!isTracked || !(await git.query(['rev-parse', '--verify', '--quiet', 'HEAD']))) return { text };

  const how = ['--porcelain', '--no-textconv', '--no-ignore-revs-file'];
  const porcelain = await git.run(['blame', ...how, `-L${line},${line}`, '--', name]);
  const field = (key: string): string => new RegExp(`\n${key} ([^\n]*)`).exec(porcelain)?.[1] ?? '';
  const id = porcelain.slice(0, porcelain.indexOf(' '));
  if (/^0+$/.test(id)) return { text };
  const commit = { id, author: field('author'), subject: field('summary') };
  return { text, origin: { commit, path: field('filename'), git } };
}

function readLine(file: string, line: number): { path: string; text: string } {
  const lines = readNamedFile(file).split(/\r?\n/);
  if (lines.at(-1) === '') lines.pop();
  const text = lines[line - 1];
  if (text !== undefined) return { path: realpathSync(resolve(file)), text };
  throw new MycoError('UsageInvalid', `${file} has no line ${line}.`, {
    hint: lines.length > 0 ? `Give a line from 1 to ${lines.length}.` : 'It is empty. Name another file.',
  });
}

function readNamedFile(file: string): string {
  try {
    return readRequiredFile(resolve(file), { root: ANYWHERE, maxBytes: MAX_FILE_BYTES }).toString();
  } catch (error) {
    if (!(error instanceof UnreadableFile)) throw error;
    const hint = 'Name a file by its path from the current folder, as in `myco why src/api.ts:12`.';
    throw new MycoError('UsageInvalid', `Cannot read ${file}: ${error.message}.`, { hint });
  }
}
