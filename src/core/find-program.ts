import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { orElse } from './errors.ts';
import { fromHome } from './paths.ts';

/** The path of a program, if it exists. A relative entry of `searchPath` is skipped, since it would lead into a worker's folder. */
export function findProgram(name: string, searchPath = process.env.PATH ?? ''): string | undefined {
  const folders = searchPath.split(':').filter((folder) => isAbsolute(folder));
  const candidates = name.includes('/')
    ? [resolve(homedir(), fromHome(name, homedir()))]
    : folders.map((folder) => join(folder, name));
  return candidates.find(isProgram);
}

function isProgram(path: string): boolean {
  return orElse(false, () => {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  });
}
