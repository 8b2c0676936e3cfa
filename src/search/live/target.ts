import { posix } from 'node:path';
import { MycoError } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import type { Shell } from './shell.ts';

/** A file or folder to search, as the searcher sees it. Symlinks to folders are resolved. */
export interface SearchTarget {
  path: string;
  isFile: boolean;
  /** The searcher's working folder. */
  folder: string;
  /** The folder that ignore globs are relative to: the root of the target's git repository, if it is in one. */
  base: string;
  inGit: boolean;
  /** Whether the target or a folder above has an empty `.git`, as a chat's sandbox makes. ripgrep takes that for a repository's root. */
  hasFalseTop: boolean;
  hasRipgrep: boolean;
}

/**
 * Prints whether `$1` is a file, the working folder, the target's folder, its git root, where `rg` is, and any folder with
 * an empty `.git`.
 */
const INSPECT_SCRIPT = `
own=$(pwd -P)
[ -r "$1" ] || exit
if [ -f "$1" ]; then kind=file; cd -P "\${1%/*}/" || exit; else kind=folder; cd -P "$1" || exit; fi
top=$PWD false_top=
while [ -n "$top" ] && [ ! -f "$top/.git" ] && [ ! -e "$top/.git/HEAD" ]; do
  [ ! -d "$top/.git" ] || false_top=$top
  top=\${top%/*}
done
printf '%s\\0' "$kind" "$own" "$PWD" "$top" "$(command -v rg)" "$false_top"`;

/** `suggest` gives the hint for a target that is missing. */
export async function inspectTarget(
  shell: Shell,
  cwd: string,
  wanted: string,
  suggest?: () => Promise<string>,
): Promise<SearchTarget> {
  const { stdout } = await shell({ script: INSPECT_SCRIPT, args: [wanted], cwd });
  const [kind, folder, targetFolder, repository, ripgrep, falseTop] = stdout.split('\0');
  if (!folder || !targetFolder) {
    throw new MycoError('UsageInvalid', `${wanted} is not a file or folder that you can read.`, {
      hint: (await suggest?.())?.trim() || 'Check the path.',
    });
  }
  const isFile = kind === 'file';
  return {
    path: isFile ? posix.join(targetFolder, posix.basename(wanted)) : targetFolder,
    isFile,
    folder,
    base: repository || (isUnder(targetFolder, folder) ? folder : targetFolder),
    inGit: Boolean(repository),
    hasFalseTop: Boolean(falseTop),
    hasRipgrep: Boolean(ripgrep),
  };
}

/** `path` relative to `folder` if it is inside that folder, and otherwise unchanged. */
export function relativeIfInside(folder: string, path: string): string {
  return isUnder(path, folder) ? posix.relative(folder, path) || '.' : path;
}
