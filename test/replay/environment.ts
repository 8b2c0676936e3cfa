import { readFileSync, rmSync } from 'node:fs';
import { delimiter, join, sep } from 'node:path';
import { CannotReplay } from './options.ts';
import { runShell } from './shell.ts';

const SET_BY_NPM = /^(npm_(?!config_(registry|cafile|\w*proxy)$)|(INIT_CWD|NODE|COLOR)$)/;
const PATH_FROM_NPM = /\/(node_modules\/\.bin|node-gyp-bin)$/;
const LEADS_TO_INSTALLS = /^(VIRTUAL_ENV|PYTHONPATH|NODE_PATH|UV_PROJECT_ENVIRONMENT|CARGO_TARGET_DIR|BUNDLE_GEMFILE)$/;

/** The user's variables, without what `npm run` adds. That would lend a project myco's own vitest and tsc. */
export function usersEnvironment(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return without(env, SET_BY_NPM, (folder) => PATH_FROM_NPM.test(folder));
}

/** The variables for a fresh clone, of which none leads to an install that the user has made of `clone`. */
export function freshEnvironment(env: NodeJS.ProcessEnv, clone: string): NodeJS.ProcessEnv {
  const installs = [clone, env.VIRTUAL_ENV ?? clone];
  return without(env, LEADS_TO_INSTALLS, (folder) => installs.some((install) => folder.startsWith(install + sep)));
}

/** Runs `command`, and resolves with the variables that the next program in its shell would get. */
export async function environmentAfter(command: string, cwd: string, env: NodeJS.ProcessEnv, scratch: string) {
  const file = join(scratch, 'environment.json');
  const save = `"$1" -e 'fs.writeFileSync(process.argv[1], JSON.stringify(process.env))' "$2"`;
  const { code, tail } = await runShell(`eval "$3" && ${save}`, [process.execPath, file, command], { cwd, env });
  if (code !== 0) throw new CannotReplay(`--prepare failed:\n${tail}`);
  const saved = JSON.parse(readFileSync(file, 'utf8')) as NodeJS.ProcessEnv;
  // It may hold keys, and the scratch folder may be kept.
  rmSync(file);
  return saved;
}

function without(env: NodeJS.ProcessEnv, names: RegExp, isDropped: (folder: string) => boolean): NodeJS.ProcessEnv {
  const PATH = env.PATH?.split(delimiter)
    .filter((folder) => !isDropped(folder))
    .join(delimiter);
  return { ...Object.fromEntries(Object.entries(env).filter(([name]) => !names.test(name))), PATH };
}
