/* Finds the commands that need approval in a chat: a push, and what may destroy uncommitted work. */
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { isWithinGlobLimits } from '../../core/globs.ts';
import { isUnder } from '../../core/paths.ts';
import { foldersOf, gitCommand, operandsOf, resolveFrom } from './dangers.ts';
import { assumingHome } from './file-arguments.ts';
import { rootsOfFind, UNKNOWN, type Program, type Script } from './syntax.ts';

type HasOption = (...options: string[]) => boolean;

/** The folder in which a script starts, and the user's home folder. */
interface Start {
  folder: string;
  home: string;
}

/** For each git subcommand, a test of whether its options make it discard work. `verb` is its first argument. */
const DISCARDS = new Map<string, (has: HasOption, verb: string | undefined) => boolean>(
  Object.entries({
    reset: (has) => has('--hard', '--merge'),
    clean: (has) => !has('-n', '--dry-run'),
    checkout: (has) => has('-f', '--force', '--', '--ours', '--theirs', '--pathspec-from-file', '-p'),
    restore: (has) => has('-W', '--worktree') || !has('-S', '--staged'),
    switch: (has) => has('-f', '--force', '--discard-changes'),
    stash: (_has, verb) => verb === 'drop' || verb === 'clear',
    rm: (has) => has('-f', '--force') && !has('--cached'),
    worktree: (has, verb) => verb === 'remove' && has('-f', '--force'),
    submodule: (has) => has('-f', '--force'),
    'checkout-index': (has) => has('-f', '--force'),
    'read-tree': (has) => has('-u') && has('--reset'),
  } satisfies Record<string, (has: HasOption, verb: string | undefined) => boolean>),
);
const REMOVERS = new Set(['rm', 'unlink', 'shred', 'truncate']);

export function pushes({ name, words }: Program): boolean {
  if (name !== 'git') return false;
  const { options, command, args } = gitCommand(words);
  if (options.some((option) => option.startsWith('alias.') && option.includes('push'))) return true;
  return ['push', 'send-pack'].includes(command) || (['subtree', 'lfs'].includes(command) && args.includes('push'));
}

export function discardsWork({ name, words }: Program): boolean {
  if (name !== 'git') return false;
  const { options: ofGit, command, args } = gitCommand(words);
  if (ofGit.some((option) => option.startsWith('alias.'))) return true;
  const isGiven = (option: string, arg: string): boolean => {
    if (option === '--' || arg === '--') return option === arg;
    // git takes any start of a long option, and short options in a bunch.
    if (option.startsWith('--')) return arg.startsWith('--') && option.startsWith(arg.split('=')[0] ?? '');
    return /^-[a-z]+$/i.test(arg) && arg.includes(option.slice(1));
  };
  const has: HasOption = (...options) => options.some((option) => args.some((arg) => isGiven(option, arg)));
  return DISCARDS.get(command)?.(has, args[0]) ?? false;
}

/** The absolute paths, or globs, whose uncommitted changes `programs` would destroy. One that cannot be told is `UNKNOWN`. */
export function pathsAtRisk(script: Script, programs: Program[], { folder, home }: Start): string[] {
  const folders = foldersOf(script, folder);
  const paths = programs.flatMap(pathsDestroyedBy).map((path) => assumingHome(path, home));
  return paths.flatMap((path) => folders.map((from) => resolveFrom(from, path)));
}

/** Whether `programs` would delete from `gitFolder`: by its name, by a glob such as `.*`, or with the folder around it. */
export function destroysHistory(script: Script, programs: Program[], start: Start, gitFolder: string): boolean {
  const removers = programs.filter(({ name }) => name !== 'git');
  return pathsAtRisk(script, removers, start).some((path) => {
    if (isUnder(path, gitFolder)) return !path.endsWith('.lock');
    const name = posix.basename(path);
    const isBeside = posix.dirname(path) === posix.dirname(gitFolder) && name.startsWith('.');
    return isBeside
      ? isWithinGlobLimits(name) && picomatch.isMatch('.git', name.replace('[!', '[^'))
      : path !== UNKNOWN && isUnder(gitFolder, path);
  });
}

function pathsDestroyedBy(program: Program): string[] {
  const { name, words, wrapper } = program;
  if (REMOVERS.has(name)) return wrapper?.name === 'find' ? pathsFoundBy(wrapper.words) : operandsOf(program);
  if (name === 'find') return words.includes('-delete') ? pathsFoundBy(words) : [];
  const { options, command, args } = gitCommand(words);
  if (name !== 'git' || command !== 'checkout' || args.some((arg) => /^(-[bB]|--orphan)$/.test(arg))) return [];
  // In `git checkout NAME`, the name may be a branch or a path. It is taken as a path, which matters only if it has changes.
  const folder = options.includes('-C') ? options[options.lastIndexOf('-C') + 1] : '.';
  return args
    .filter((arg) => !arg.startsWith('-'))
    .map((arg) => (arg.startsWith('/') ? arg : `${folder}/${arg.replace(/^:\//, '')}`));
}

function pathsFoundBy(words: string[]): string[] {
  const names = words.filter((_, at) => words[at - 1] === '-name');
  const isByName = names.length > 0 && !words.some((word) => word === '!' || word === '-not');
  return rootsOfFind(words).flatMap((root) => (isByName ? names.map((name) => `${root}/**/${name}`) : root));
}
