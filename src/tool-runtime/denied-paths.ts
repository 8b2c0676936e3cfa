/* Finds the files that the user's rules deny, so that the sandbox can keep them from commands too. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';
import { EDIT } from '../context/roles.ts';
import { coversCall } from '../context/tool-names.ts';
import { orElse } from '../core/errors.ts';
import { isWithinGlobLimits } from '../core/globs.ts';
import { isUnder } from '../core/paths.ts';
import { globsOf } from '../core/rule-globs.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';
import type { ApprovalPolicy } from '../tools/approval-policy.ts';
import { guardsReading } from '../tools/rule-match.ts';

const MOST_ENTRIES_SEARCHED = 50_000;
const MOST_PATHS = 500;
/** Folders that are never hidden from commands. Rules often deny them only to save tokens, and builds would break without them. */
const NEEDED_BY_TOOLS = new Set(
  '.git node_modules .venv venv vendor __pycache__ dist build out target coverage .next .cache'.split(' '),
);

export interface DeniedPaths {
  unreadable: string[];
  /** Denied paths that git tracks. They are listed apart from `unreadable`, since git could not commit if they were hidden. */
  tracked: string[];
  unwritable: string[];
}

/** `worktree` is the agent's own copy of the project, if it has one. */
export async function findDeniedPaths(policy: ApprovalPolicy, worktree: string | undefined): Promise<DeniedPaths> {
  const { project, home } = policy;
  const checkouts = worktree ? [project, worktree] : [project];
  const rules = policy.rules.filter(({ effect, path }) => effect === 'deny' && path && isWithinGlobLimits(path));
  const find = (chosen: typeof rules): string[] =>
    pathsMatching(
      chosen.flatMap(({ path = '' }) => globsOf(path, { checkouts, home })),
      checkouts,
    );
  const unreadable = find(rules.filter(guardsReading));
  const unwritable = find(rules.filter(({ tool }) => coversCall([tool], { tool: EDIT })));
  const git = gitWithoutHost(project, process.env).withoutHooks();
  const names = unreadable.length > 0 ? (await git.attempt(['ls-files', '-z'])).stdout.split('\0').filter(Boolean) : [];
  const files = checkouts.flatMap((checkout) => names.map((name) => join(checkout, name)));
  const tracked = unreadable.filter((path) => files.some((file) => isUnder(file, path)));
  return { unreadable: unreadable.filter((path) => !tracked.includes(path)), tracked, unwritable };
}

function pathsMatching(globs: string[], checkouts: string[]): string[] {
  const patterns = globs.map((glob) => glob.replace(/\/\*\*(\/\*)?$/, ''));
  const scans = patterns.map((pattern) => picomatch.scan(pattern, { unescape: true }));
  const found = scans.flatMap(({ isGlob, base }) => (!isGlob && existsSync(base) ? base : []));
  const matches = picomatch(patterns, { dot: true });
  const bases = scans.flatMap(({ isGlob, base }) => (isGlob ? base || '/' : []));
  // The checkouts come first, since a search from `/` would reach `MOST_ENTRIES_SEARCHED` before it got to them.
  const folders = new Set([...checkouts.filter((each) => bases.some((base) => isUnder(each, base))), ...bases]);
  let searched = 0;
  for (const folder of folders) {
    if (searched > MOST_ENTRIES_SEARCHED) break;
    for (const entry of orElse([], () => readdirSync(folder, { withFileTypes: true }))) {
      searched += 1;
      const path = join(folder, entry.name);
      if (matches(path)) found.push(path);
      else if (entry.isDirectory() && !NEEDED_BY_TOOLS.has(entry.name)) folders.add(path);
    }
  }
  const isNeeded = (path: string): boolean =>
    checkouts.some(
      (checkout) =>
        isUnder(checkout, path) ||
        (isUnder(path, checkout) &&
          path
            .slice(checkout.length)
            .split('/')
            .some((name) => NEEDED_BY_TOOLS.has(name))),
    );
  return [...new Set(found)].filter((path) => !isNeeded(path)).slice(0, MOST_PATHS);
}
