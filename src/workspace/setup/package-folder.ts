/** One folder of a worktree, as the rules that infer `setup` see it. */
export interface PackageFolder {
  /** The paths of its committed manifests and lockfiles, from this folder. */
  manifests: string[];
  /** The gates, the hooks, and the scripts that they run. */
  commands: string;
  /** Empty if there is no such file. */
  read(name: string): Promise<string>;
  exists(name: string): Promise<boolean>;
  /** Whether `copy` brings in that folder of installed packages. */
  isCopied(name: string): boolean;
  hasProgram(name: string): Promise<boolean>;
}

/** Resolves with the command that installs one language's packages there, if `commands` need them. */
export type Installer = (folder: PackageFolder) => Promise<string | undefined>;

/** Whether shell text has one of these words, alone or at the end of a path. */
export function mentions(commands: string, words: string[]): boolean {
  const present = new Set(commands.split(/[^\w.@+-]+/));
  return words.some((word) => present.has(word));
}
