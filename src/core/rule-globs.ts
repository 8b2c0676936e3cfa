/* Matches paths against the path of a rule, such as `Read(./.env)`. */
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { fromHome } from './paths.ts';

/** Where the path of a rule starts from. */
export interface RuleRoots {
  /** The project, and the agent's worktree of it if it has one. */
  checkouts: string[];
  home: string;
}

/** The absolute globs that a rule's path stands for. */
export function globsOf(path: string, { checkouts, home }: RuleRoots): string[] {
  const literal = (folder: string): string =>
    folder.replaceAll(/[^\w/. -]/g, (sign) => (sign < '\x7f' ? `\\${sign}` : sign));
  return checkouts.map((checkout) => posix.resolve(literal(checkout), fromHome(path, literal(home))));
}

/** Matches a path that one of the absolute globs matches, or that is below such a path. */
export function matcherOfGlobs(globs: string[]): (path: string) => boolean {
  const withContents = globs.flatMap((each) => [each, `${each}/**`]);
  return picomatch(withContents, { dot: true, nocase: process.platform === 'darwin' });
}
