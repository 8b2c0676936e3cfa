import { isAbsolute, join, relative } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { copyIfMissing, linkMatches } from './cache-links.ts';
import { cacheRootRules, toolFolderRules } from './cache-roots.ts';
import { readOnlySources } from './cache-sources.ts';
import { cachedTools, type CachedTool } from './cached-tools.ts';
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
 * Gives tools writable caches, while the user's installs and settings stay read-only. `caches` is myco's cache folder, `granted`
 * lists the folders that the command may write anyway, and `temp` is the command's temporary folder.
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
    const userDir = (variable === 'GOPATH' ? chosen?.split(':')[0] : chosen) || tool.folder;
    if (!userDir || !isAbsolute(userDir)) continue;
    const ownDir = join(caches, tool.variable?.toLowerCase().replaceAll('_', '-') ?? '');
    const isMoved = variable && !isGranted(userDir);
    const placement = isMoved ? placeInOwnFolder(tool, userDir, ownDir, granted) : { folder: userDir, writable: [] };
    if (variable && !(chosen && placement.folder === userDir)) moved[variable] = placement.folder;
    if (!isGranted(userDir) && tool.variable !== 'XDG_CACHE_HOME') rules.push(...toolFolderRules(userDir, 'read'));
    writable.push(...placement.writable);
  }
  // A path inside another writable path gets no rule: it could have been swapped for a link, which the rule would follow.
  const outermost = writable.filter((path) => !writable.some((other) => other !== path && isUnder(path, other)));
  return {
    rules: [...rules, ...outermost.flatMap((path) => toolFolderRules(path, 'write'))],
    env: { ...moved, ...otherSettings(env, caches, temp), ...readOnlySources(env, caches, isGranted) },
  };
}

function placeInOwnFolder(tool: CachedTool, userDir: string, ownDir: string, granted: string[]): Placement {
  const { shares = [], reads = [], copies = [] } = tool;
  // Create the folder with its parents, since some tools fail if a parent is missing.
  makeIfMissing(ownDir);
  for (const path of granted.filter((folder) => isUnder(folder, userDir))) {
    makeIfMissing(path);
    linkMatches(userDir, ownDir, relative(userDir, path));
  }
  for (const glob of reads) linkMatches(userDir, ownDir, glob);
  for (const name of copies) copyIfMissing(userDir, ownDir, name);
  return { folder: ownDir, writable: shares.flatMap((glob) => linkMatches(userDir, ownDir, glob)) };
}

/** Settings for tools that need more than one variable pointed at a folder. */
function otherSettings(env: NodeJS.ProcessEnv, caches: string, temp: string): NodeJS.ProcessEnv {
  const joined = (separator: string, ...parts: (string | undefined)[]): string => parts.filter(Boolean).join(separator);
  return {
    // A command shares no build server, which would run it with the rights of whoever started the server: the user, or another task.
    SCCACHE_SERVER_UDS: join(temp, 'sccache.sock'),
    GRADLE_OPTS: joined(' ', env.GRADLE_OPTS, '-Dorg.gradle.daemon=false'),
    // New gems go to myco's folder. GEM_PATH keeps the user's gems in reach, and ends in `:` so that Ruby adds its default folders.
    GEM_HOME: join(caches, 'GEM_HOME'),
    GEM_PATH: `${joined(':', join(caches, 'GEM_HOME'), env.GEM_HOME, env.GEM_PATH)}:`,
  };
}
