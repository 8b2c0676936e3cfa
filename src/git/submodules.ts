import { posix } from 'node:path';
import { settingOf, withoutCredentials } from './config.ts';
import type { Git } from './git.ts';

export interface Submodules {
  /** The paths of the submodules in `.gitmodules`. */
  declared: string[];
  /** The submodules that the user has checked out, at any depth and outermost first, each with its objects folder. */
  checkedOut: { path: string; objects: string }[];
  /** The submodules' absolute URLs, as entries for a worktree's config. A worktree has no remote to resolve a relative URL against. */
  settings: string[];
}

const FOR_EACH = ['submodule', '--quiet', 'foreach', '--recursive'];

/** Makes each submodule a private repository that borrows the user's objects. A submodule stays empty if the user lacks its commit. */
const CHECK_OUT = `while [ $# -gt 0 ]; do
  path=./$1 objects=$2; shift 2
  commit=$(git -C "$(dirname "$path")" rev-parse --quiet --verify ":./$(basename "$path")") || continue
  if [ ! -e "$path/.git" ]; then
    git --git-dir="$objects/.." cat-file -e "$commit" || continue
    git init --quiet --template= "$path" && echo "$objects" > "$path/.git/objects/info/alternates"
  fi
  git -C "$path" checkout --quiet --force --detach "$commit" && git -C "$path" clean --quiet -dff
done`;

/** Reads a project's submodules. `settings` is the project's config, as `git config -z` prints it. */
export async function readSubmodules(git: Git, settings: string[]): Promise<Submodules> {
  const listed = await git.query(['config', '--blob', 'HEAD:.gitmodules', '-z', '--list']);
  const entries = listed?.split('\0') ?? [];
  const names = entries.flatMap((entry) => /^submodule\.(.*)\.path\n/.exec(entry)?.[1] ?? []);
  if (names.length === 0) return { declared: [], checkedOut: [], settings: [] };

  const origin = settingOf(settings, 'remote.origin.url') ?? git.folder;
  const urls = names.map((name) => {
    const key = `submodule.${name}.url`;
    return `${key}\n${withoutCredentials(settingOf(settings, key) ?? resolvedUrl(settingOf(entries, key) ?? '', origin))}`;
  });
  const describe = String.raw`printf '%s\n%s\0' "$displaypath" "$(git rev-parse --path-format=absolute --git-path objects)"`;
  const { stdout } = await git.attempt([...FOR_EACH, describe]);
  const checkedOut = stdout.split('\0').flatMap((entry) => {
    const [path, objects] = entry.split('\n');
    return path && objects ? [{ path, objects }] : [];
  });
  const declared = names.flatMap((name) => settingOf(entries, `submodule.${name}.path`) ?? []);
  return { declared, checkedOut, settings: urls };
}

/** Makes the submodules of a worktree exactly as its index says, apart from their ignored files. */
export async function resetSubmodules(worktree: Git, { checkedOut }: Submodules): Promise<void> {
  const args = checkedOut.flatMap(({ path, objects }) => [path, objects]);
  if (args.length > 0) await worktree.shell(CHECK_OUT, args);
}

/** Makes git ignore the untracked files in each submodule. Called right after `setup`, whose output is not a task's work. */
export async function ignoreNewFilesInSubmodules(worktree: Git, { declared }: Submodules): Promise<void> {
  const ignore = `exclude=$(git rev-parse --git-path info/exclude); mkdir -p "$(dirname "$exclude")"
    git -c core.quotePath=false ls-files --others --exclude-standard --directory | sed 's|^|/|' >> "$exclude"`;
  if (declared.length > 0) await worktree.attempt([...FOR_EACH, ignore]);
}

export async function removeIgnoredFilesInSubmodules(worktree: Git, { declared }: Submodules): Promise<void> {
  if (declared.length > 0) await worktree.attempt([...FOR_EACH, 'git clean -qdffx']);
}

/** Resolves a relative submodule URL as git does: each `../` removes one segment from the URL of the project's remote. */
function resolvedUrl(url: string, origin: string): string {
  if (!/^\.\.?\//.test(url)) return url;
  const [, start = '', path = ''] = /^(\w+:\/\/[^/]*|[^/]*:)?(.*)$/.exec(origin) ?? [];
  return start + posix.join(path, url);
}
