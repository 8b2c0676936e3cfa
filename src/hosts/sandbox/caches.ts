import { existsSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, relative } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { copyIfMissing, linkMatches } from './cache-links.ts';
import { cacheRootRules, toolFolderRules } from './cache-roots.ts';
import { cachedTools, type MovedTool, type ToolInPlace } from './cached-tools.ts';
import { makeIfMissing, rulesFor, type Rule } from './rules.ts';

export interface ToolCaches {
  rules: Rule[];
  env: NodeJS.ProcessEnv;
}

/** Where one tool keeps its files in the sandbox, and which of the user's paths it may write. */
interface Placement {
  folder: string;
  writable: string[];
}

/**
 * Gives tools somewhere to write, short of the user's installs and settings. `caches` is myco's folder for that, and `granted`
 * what the command may write anyway. `temp` is the command's temporary folder.
 */
export function toolCaches(env: NodeJS.ProcessEnv, caches: string, granted: string[], temp: string): ToolCaches {
  makeIfMissing(caches);
  const isGranted = (path: string): boolean => granted.some((folder) => isUnder(path, folder));
  const rules = [...rulesFor('write', [caches]), ...cacheRootRules(caches, isGranted)];
  const moved: NodeJS.ProcessEnv = {};
  const writable: string[] = [];
  for (const tool of cachedTools(env)) {
    // npm reads its variables in either case.
    const variable = [tool.variable?.toUpperCase(), tool.variable].find((name) => name && env[name]) ?? tool.variable;
    const chosen = variable && env[variable];
    const users = (variable === 'GOPATH' ? chosen?.split(':')[0] : chosen) || tool.folder;
    if (!users || !isAbsolute(users)) continue;
    const own = join(caches, tool.variable ?? '');
    const placement: Placement = isGranted(users)
      ? { folder: users, writable: [] }
      : 'writes' in tool
        ? keepInPlace(tool, users, own, Boolean(chosen))
        : move(tool, users, own, granted);
    if (variable && !(chosen && placement.folder === users)) moved[variable] = placement.folder;
    if (!isGranted(users) && tool.variable !== 'XDG_CACHE_HOME') rules.push(...toolFolderRules(users, 'read'));
    writable.push(...placement.writable);
  }
  // A path inside another writable one could have been swapped for a link, which its rule would follow.
  const outermost = writable.filter((path) => !writable.some((other) => other !== path && isUnder(path, other)));
  return {
    rules: [...rules, ...outermost.flatMap((path) => toolFolderRules(path, 'write'))],
    env: { ...moved, ...otherSettings(env, caches, temp) },
  };
}

function keepInPlace({ writes, locks = [] }: ToolInPlace, users: string, own: string, isChosen: boolean): Placement {
  if (!isChosen && !existsSync(users)) return { folder: own, writable: [] };
  // Only what exists can be made writable.
  const folders = writes.map((name) => join(users, name));
  const files = locks.map((name) => join(users, name));
  for (const folder of folders) makeIfMissing(folder);
  for (const file of files.filter((path) => !existsSync(path)))
    orElse(undefined, () => writeFileSync(file, '', { flag: 'a' }));
  return { folder: users, writable: [...folders, ...files] };
}

function move(
  { shares = [], reads = [], copies = [] }: MovedTool,
  users: string,
  own: string,
  granted: string[],
): Placement {
  // Some tools make only the last part of their path.
  makeIfMissing(own);
  for (const path of granted.filter((folder) => isUnder(folder, users))) {
    makeIfMissing(path);
    linkMatches(users, own, relative(users, path));
  }
  for (const glob of reads) linkMatches(users, own, glob);
  for (const name of copies) copyIfMissing(users, own, name);
  return { folder: own, writable: shares.flatMap((glob) => linkMatches(users, own, glob)) };
}

/** What takes more than pointing one variable at a folder. */
function otherSettings(env: NodeJS.ProcessEnv, caches: string, temp: string): NodeJS.ProcessEnv {
  const joined = (separator: string, ...parts: (string | undefined)[]): string => parts.filter(Boolean).join(separator);
  return {
    // A build server has the rights of whoever started it: the user, or another task. So none is shared.
    SCCACHE_SERVER_UDS: join(temp, 'sccache.sock'),
    GRADLE_OPTS: joined(' ', env.GRADLE_OPTS, '-Dorg.gradle.daemon=false'),
    // New gems go to myco's folder. The user's stay in reach, and the last colon stands for Ruby's default folders.
    GEM_HOME: join(caches, 'GEM_HOME'),
    GEM_PATH: `${joined(':', join(caches, 'GEM_HOME'), env.GEM_HOME, env.GEM_PATH)}:`,
    ...(!existsSync(join(homedir(), '.m2')) && {
      MAVEN_OPTS: joined(' ', `-Dmaven.repo.local=${join(caches, 'maven')}`, env.MAVEN_OPTS),
    }),
  };
}
