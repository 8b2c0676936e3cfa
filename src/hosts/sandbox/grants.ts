/* Opens a worker's sandbox as far as an external agent needs: to its own program, settings, sign-in and state. */
import { existsSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { fromHome, isUnder } from '../../core/paths.ts';
import type { Confinement, HostApi } from '../protocol.ts';
import { whereMoved } from './moved-folders.ts';
import { makeIfMissing, type Rule } from './rules.ts';

type Launch = Pick<Parameters<HostApi['openChannel']>[0], 'argv' | 'cwd' | 'env' | 'grants'>;

/** `ownFolder` lasts as long as the agent's process, and holds the socket by which it reaches myco's tools. */
export function withGrants(confinement: Confinement, launch: Launch, ownFolder: string): Confinement {
  const { argv, grants } = launch;
  const onHost = (paths: string[] = []): string[] => paths.map((path) => hostPathOf(path, launch));
  const [readable, folders, creatable] = [onHost(grants.readable), onHost(grants.writable), onHost(grants.creatable)];
  // Only a path that exists can be kept read-only inside a writable folder.
  const exceptions = readable.filter((path) => folders.some((folder) => isUnder(path, folder)));
  for (const folder of [...folders, ...exceptions, ...creatable.map((path) => dirname(path))]) makeIfMissing(folder);

  const writable = [...folders, ...onHost(grants.writableFiles).filter((path) => existsSync(path))];
  const programs = argv.filter((word) => isAbsolute(word) && existsSync(word)).map(installFolderOf);
  const isKept = (entry: string): boolean =>
    writable.includes(entry) || !creatable.some((start) => entry.startsWith(start));
  return {
    ...confinement,
    writable: [...confinement.writable, ...writable, ownFolder],
    // An entry may be a link to a file elsewhere, such as in a repository of dotfiles.
    guarded: [...confinement.guarded, ...readable, ...readable.flatMap(entriesOf).filter(isKept)],
    visible: [...confinement.visible, ...programs],
    passEnv: [...confinement.passEnv, ...grants.passEnv],
    rules:
      process.platform === 'darwin'
        ? creatable.map(creatableRule)
        : [...new Set(creatable.map((path) => dirname(path)))].flatMap((folder) =>
            standInRules(folder, entriesOf(folder).filter(isKept), writable, ownFolder),
          ),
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
  return whereMoved(usual, Object.fromEntries(variables) as NodeJS.ProcessEnv);
}

/** Seatbelt can open a path that does not exist yet. */
function creatableRule(wanted: string): Rule {
  return { path: join(realpathSync.native(dirname(wanted)), basename(wanted)), access: 'write', isPrefix: true };
}

/**
 * Bubblewrap cannot, so the folder around such a path is replaced by an empty one, with each real entry mounted in it. Whatever the
 * agent creates there ends with its process.
 */
function standInRules(folder: string, entries: string[], writable: string[], ownFolder: string): Rule[] {
  const path = realpathSync.native(folder);
  return [
    { path, access: 'replaced', substitute: mkdtempSync(join(ownFolder, 'stand-in-')) },
    ...entries.map((entry): Rule => ({
      path: join(path, basename(entry)),
      access: writable.includes(entry) ? 'write' : 'read',
    })),
  ];
}

function entriesOf(folder: string): string[] {
  return orElse([], () => readdirSync(folder)).map((name) => join(folder, name));
}

/** The folder that a program loads its own code from: the outermost `node_modules` around it, or else the one that it is in. */
function installFolderOf(program: string): string {
  const real = realpathSync.native(program);
  return /^.*?\/node_modules(?=\/)/.exec(real)?.[0] ?? dirname(real);
}
