import { existsSync, readlinkSync, realpathSync, statSync, type Stats } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { orElse } from '../core/errors.ts';
import { ANYWHERE, textIfReadable } from '../core/project-file.ts';

/** Limits for reading git's pointer files. Links may lead anywhere, as git allows, since the text is never shown to anyone. */
const POINTER = { root: ANYWHERE, maxBytes: 8 * 1024 };
const VALID_HEAD = /^(ref:\s*refs\/|[\da-f]{40})/i;

/** The top of the git working tree that contains `start`. This runs before every turn, so it copies git's search and starts no git. */
export function repositoryAround(start: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const ceilings = (env.GIT_CEILING_DIRECTORIES ?? '')
    .split(':')
    .filter((path) => isAbsolute(path))
    .map((path) => orElse(path, () => realpathSync(path)));
  const crossesMounts = /^(1|true|yes|on)$/i.test(env.GIT_DISCOVERY_ACROSS_FILESYSTEM ?? '');
  for (let folder = start; ; folder = dirname(folder)) {
    const dotGit = join(folder, '.git');
    const stats = statOf(dotGit);
    // git looks past an invalid `.git` folder, but gives up at an invalid `.git` file.
    if (stats?.isFile()) return leadsToGitFolder(dotGit) ? folder : undefined;
    if (stats && isGitFolder(dotGit)) return folder;
    const parent = dirname(folder);
    if (parent === folder || ceilings.includes(parent)) return undefined;
    const device = statOf(folder)?.dev;
    if (!crossesMounts && device !== undefined && device !== statOf(parent)?.dev) return undefined;
  }
}

function leadsToGitFolder(file: string): boolean {
  const target = /^gitdir: (.+)/.exec(textIfReadable(file, POINTER) ?? '')?.[1];
  return target !== undefined && isGitFolder(resolve(dirname(file), target));
}

function isGitFolder(folder: string): boolean {
  const head = join(folder, 'HEAD');
  const hasHead =
    VALID_HEAD.test(textIfReadable(head, POINTER) ?? '') ||
    (existsSync(folder) && orElse('', () => readlinkSync(head)).startsWith('refs/'));
  // A linked worktree keeps its objects and refs in the folder that `commondir` names.
  const pointer = join(folder, 'commondir');
  const common = resolve(folder, (existsSync(pointer) && textIfReadable(pointer, POINTER)?.trimEnd()) || '.');
  return hasHead && ['objects', 'refs'].every((name) => existsSync(join(common, name)));
}

function statOf(path: string): Stats | undefined {
  return orElse(undefined, () => statSync(path, { throwIfNoEntry: false }));
}
