/** One folder of a worktree, as the rules that infer `setup` see it. */
export interface PackageFolder {
  /** The folder's committed manifests and lockfiles, as paths relative to it. */
  manifests: string[];
  /** The shell text of the gates, the hooks, and the scripts that they run. */
  commands: string;
  /** Reads a committed file. Resolves with '' if there is no such file. */
  read(name: string): Promise<string>;
  exists(name: string): Promise<boolean>;
  /** Whether the plan's `copy` supplies the named folder of installed packages. */
  isCopied(name: string): boolean;
  hasProgram(name: string): Promise<boolean>;
}

/** Resolves with the command that installs one language's packages in `folder`, or undefined if `folder.commands` need none. */
export type Installer = (folder: PackageFolder) => Promise<string | undefined>;

/** Whether shell text contains any of `words`, alone or as a segment of a path. */
export function mentions(commands: string, words: string[]): boolean {
  const present = new Set(commands.split(/[^\w.@+-]+/));
  return words.some((word) => present.has(word));
}
