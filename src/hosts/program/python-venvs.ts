import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync, symlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { errnoOf, orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { VENV_LINK } from '../protocol.ts';

const USUAL_NAMES = ['.venv', 'venv', 'env', '.env'];
/** The files in `site-packages` by which an editable install points at its sources. */
const POINTER = /\.(pth|egg-link)$|^_+editable.*\.py$/;
const LARGEST_POINTER_BYTES = 64 * 1024;

const importsByVenv = new Map<string, string[] | undefined>();

/** The virtual environment that `setup` or a worker has made in a worktree, if there is one. */
export function venvIn(worktree: string, wanted: string | undefined): string | undefined {
  const link = join(worktree, VENV_LINK);
  const usual = USUAL_NAMES.map((name) => join(worktree, name));
  const linked = existsSync(link) ? [realpathSync.native(link)] : [];
  return [...(wanted && isUnder(wanted, worktree) ? [wanted] : []), ...usual, ...linked].find(isVenv);
}

/** The virtual environment whose `bin` folder is this PATH entry, if there is one. */
export function venvOfPathEntry(entry: string): string | undefined {
  return isAbsolute(entry) && basename(entry) === 'bin' && isVenv(dirname(entry)) ? dirname(entry) : undefined;
}

/** The checkout's folders that `venv` adds to Python's path. Undefined if `venv` has no editable install from the checkout. */
export function checkoutImportsOf(venv: string, checkout: string): string[] | undefined {
  const key = `${venv}\0${checkout}`;
  if (!importsByVenv.has(key)) {
    const lines = filesIn(join(venv, 'lib'))
      .flatMap((python) => filesIn(join(python, 'site-packages')))
      .filter((path) => POINTER.test(basename(path)) && isSmallFile(path))
      .flatMap((path) => readFileSync(path, 'utf8').split('\n'));
    const pointsAtCheckout = lines.some((line) => `${line}/`.replace(/['"]/g, '/').includes(`${checkout}/`));
    importsByVenv.set(key, pointsAtCheckout ? lines.filter((line) => isUnder(line, checkout)) : undefined);
  }
  return importsByVenv.get(key);
}

/** A folder for PATH, in which `python` and `python3` are the interpreter that a virtual environment was made from. */
export function basePythonFolder(venv: string): string {
  const python = join(venv, 'bin', 'python');
  const base = existsSync(python) ? realpathSync.native(python) : python;
  const folder = join(runtimeFolder(), `python-${createHash('sha256').update(base).digest('hex').slice(0, 12)}`);
  mkdirSync(folder, { recursive: true });
  const isAlreadyLinked = (error: unknown): boolean => errnoOf(error) === 'EEXIST';
  // If the environment holds a copy of its interpreter, the original is unknown, and no links are made.
  for (const name of isUnder(base, realpathSync.native(venv)) ? [] : ['python', 'python3'])
    orElse(undefined, () => symlinkSync(base, join(folder, name)), isAlreadyLinked);
  return folder;
}

function isVenv(folder: string): boolean {
  return existsSync(join(folder, 'pyvenv.cfg'));
}

function filesIn(folder: string): string[] {
  return existsSync(`${folder}/.`) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

function isSmallFile(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.isFile() && stats.size <= LARGEST_POINTER_BYTES;
}
