import { posix } from 'node:path';
import { MycoError } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import type { Shell } from './shell.ts';

/** A file or folder to search, as the searcher sees it. Links to folders are resolved. */
export interface Target {
  path: string;
  isFile: boolean;
  /** The searcher's own folder. */
  folder: string;
  /** Where ignore globs start from: the repository around the target, if there is one. */
  base: string;
  inGit: boolean;
  hasRipgrep: boolean;
}

const LOOK = `
own=$(pwd -P)
[ -r "$1" ] || exit
if [ -f "$1" ]; then kind=file; cd -P "\${1%/*}/" || exit; else kind=folder; cd -P "$1" || exit; fi
top=$PWD
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=\${top%/*}; done
printf '%s\\0' "$kind" "$own" "$PWD" "$top" "$(command -v rg)"`;

export async function targetOf(shell: Shell, cwd: string, wanted: string): Promise<Target> {
  const { stdout } = await shell({ script: LOOK, args: [wanted], cwd });
  const [kind, folder, around, repository, ripgrep] = stdout.split('\0');
  if (!folder || !around) {
    throw new MycoError('UsageInvalid', `${wanted} is not a file or folder that you can read.`, {
      hint: 'Check the path.',
    });
  }
  const isFile = kind === 'file';
  return {
    path: isFile ? posix.join(around, posix.basename(wanted)) : around,
    isFile,
    folder,
    base: repository || (isUnder(around, folder) ? folder : around),
    inGit: Boolean(repository),
    hasRipgrep: Boolean(ripgrep),
  };
}

/** Relative, if it is inside `folder`. */
export function shownFrom(folder: string, path: string): string {
  return isUnder(path, folder) ? posix.relative(folder, path) || '.' : path;
}
