/* Opens a worker's sandbox as far as an external agent needs: to its own program, settings, sign-in and state. */
import { existsSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { fromHome, isUnder } from '../../core/paths.ts';
import type { Confinement, HostApi } from '../protocol.ts';
import { actualPathFinder } from './moved-folders.ts';
import { makeIfMissing, type Rule } from './rules.ts';

type Launch = Pick<Parameters<HostApi['openChannel']>[0], 'argv' | 'cwd' | 'env' | 'grants'>;

/** `ownFolder` lasts as long as the agent's process, and holds the socket by which the agent reaches myco's tools. */
export function withGrants(confinement: Confinement, launch: Launch, ownFolder: string): Confinement {
  const { argv, grants } = launch;
  const onHost = (paths: string[] = []): string[] => paths.map((path) => hostPathOf(path, launch));
  const [readable, folders, creatable] = [onHost(grants.readable), onHost(grants.writable), onHost(grants.creatable)];
  const files = onHost(grants.writableFiles).filter((path) => existsSync(path));
  const homes = [...new Set(creatable.map((path) => dirname(path)))];
  // Only a path that exists can be kept read-only inside a writable folder.
  const exceptions = readable.filter((path) => folders.some((folder) => isUnder(path, folder)));
  for (const folder of [...folders, ...exceptions, ...homes]) makeIfMissing(folder);

  const settingsIn = (folder: string): string[] =>
    orElse([], () => readdirSync(folder))
      .map((name) => join(folder, name))
      .filter((entry) => !files.includes(entry) && !creatable.some((start) => entry.startsWith(start)));
  const isMac = process.platform === 'darwin';
  // Seatbelt can open paths that do not exist yet, such as a file's next version.
  const prefixRule = (path: string): Rule => ({ path: inRealFolder(path), access: 'write', isPrefix: true });
  // Bubblewrap cannot, so an empty folder stands in for the agent's own, with each real entry mounted in it.
  const standInRules = (home: string): Rule[] => [
    { path: realpathSync.native(home), access: 'replaced', substitute: mkdtempSync(join(ownFolder, 'stand-in-')) },
    ...settingsIn(home).map((entry): Rule => ({ path: inRealFolder(entry), access: 'read' })),
    ...files.map((file): Rule => ({ path: inRealFolder(file), access: 'write' })),
  ];
  const programs = argv.filter((word) => isAbsolute(word) && existsSync(word)).map(installFolderOf);
  return {
    ...confinement,
    writable: [...confinement.writable, ...folders, ...(isMac ? [] : files), ownFolder],
    // A setting may be a link to a file elsewhere, such as in a repository of dotfiles.
    guarded: [...confinement.guarded, ...readable, ...readable.flatMap(settingsIn)],
    visible: [...confinement.visible, ...programs],
    passEnv: [...confinement.passEnv, ...grants.passEnv],
    allowedHosts: confinement.allowedHosts?.concat(grants.hosts ?? []),
    rules: isMac ? [...creatable, ...files].map(prefixRule) : homes.flatMap(standInRules),
  };
}

/** The agent's variables, in which a value that starts with `~/` is a path on this host. */
export function envOnHost(launch: Launch): Record<string, string> {
  const expand = (value: string): string => (value.startsWith('~/') ? hostPathOf(value, launch) : value);
  return Object.fromEntries(Object.entries(launch.env ?? {}).map(([name, value]) => [name, expand(value)]));
}

function hostPathOf(path: string, { cwd, env }: Launch): string {
  const folderName = orElse(cwd, () => realpathSync.native(cwd)).replaceAll(/[^a-z0-9]/gi, '-');
  const usual = resolve(homedir(), fromHome(path.replace('{folder}', folderName), homedir()));
  const variables = Object.entries({ ...process.env, ...env }).map(([name, value = '']) => [
    name,
    fromHome(value, homedir()),
  ]);
  return actualPathFinder(Object.fromEntries(variables) as NodeJS.ProcessEnv)(usual);
}

/** Resolves the links on the way to `path`, which may itself be missing, or be a link. */
function inRealFolder(path: string): string {
  return join(realpathSync.native(dirname(path)), basename(path));
}

/** The folder that a program loads its own code from: the outermost `node_modules` around it, or else the one that it is in. */
function installFolderOf(program: string): string {
  const real = realpathSync.native(program);
  return /^.*?\/node_modules(?=\/)/.exec(real)?.[0] ?? dirname(real);
}
