import { posix } from 'node:path';
import { rootsOfFind, SHELLS, UNKNOWN, type Program, type Script } from './syntax.ts';

const ESCALATORS = new Set(['sudo', 'doas', 'su', 'pkexec']);
const DOWNLOADERS = new Set(['curl', 'wget']);
const EVALUATORS = new Set(['eval', 'source', '.', UNKNOWN]);
const INTERPRETER = /^(python[\d.]*|node|perl|ruby)$/;
const DISK_TOOL = /^(mkfs(\..+)?|mkswap|wipefs|fdisk|sfdisk|parted|blkdiscard)$/;
const HARMLESS_DEVICE = /^\/dev\/(null|zero|full|tty|std(in|out|err)|(fd|shm|tcp|udp)\/.*)$/;

/** Why a script that starts in the folder `start` needs approval, if it does. `isAllowed` exempts one program, not the whole script. */
export function dangerOf(
  script: Script,
  folder: string,
  start: string,
  isAllowed: (program: Program) => boolean,
): string | undefined {
  if (!script.understood) return 'it could not be parsed';
  if (script.writes.some(isDevice)) return 'it writes to a device';
  // Which `cd` takes effect is known only when the script runs, so a path must be safe from every folder so far.
  const folders = [start];
  for (const program of script.programs) {
    const danger = isAllowed(program) ? undefined : dangerOfProgram(program, folder, folders);
    if (danger) return danger;
    const entered = folderEnteredBy(program);
    if (entered !== undefined) folders.push(resolveFrom(folders.at(-1) ?? folder, entered));
  }
  return undefined;
}

/** Every folder that a script which starts in `start` may be in. */
export function foldersOf({ programs }: Script, start: string): string[] {
  const folders = [start];
  for (const entered of programs.flatMap((program) => folderEnteredBy(program) ?? []))
    folders.push(resolveFrom(folders.at(-1) ?? start, entered));
  return folders;
}

/** Splits a git command line into git's own options, such as `-C folder`, the subcommand and its arguments. */
export function gitCommand(words: string[]): { options: string[]; command: string; args: string[] } {
  let at = 1;
  while (words[at]?.startsWith('-')) at += /^(-[cC]|--git-dir|--work-tree|--namespace)$/.test(words[at] ?? '') ? 2 : 1;
  return { options: words.slice(1, at), command: words[at] ?? '', args: words.slice(at + 1) };
}

function dangerOfProgram(program: Program, folder: string, folders: string[]): string | undefined {
  const { name, sources } = program;
  if (ESCALATORS.has(name)) return `it runs ${name}`;
  if (name === 'git' && isForcedPush(program)) return 'it force-pushes';
  if (runsItsInput(program) && sources.some((source) => DOWNLOADERS.has(source.name))) return 'it runs a download';
  if (writesToDevice(program)) return 'it writes to a device';
  const deleted = treesDeletedBy(program).flatMap((path) => folders.map((from) => resolveFrom(from, path)));
  return deleted.every((path) => path.startsWith(`${folder}/`))
    ? undefined
    : "it may delete recursively outside the agent's folder";
}

function isForcedPush({ words }: Program): boolean {
  const { command, args } = gitCommand(words);
  return command === 'push' && args.some((arg) => /^(--force|--mirror|-[a-zA-Z]*f|\+)/.test(arg));
}

function runsItsInput({ name, words }: Program): boolean {
  if (SHELLS.has(name) || EVALUATORS.has(name)) return true;
  // Given a script or a module, as in `curl … | python3 -m json.tool`, an interpreter treats its input as data.
  const script = words.slice(1).find((word) => word === '-' || !word.startsWith('-'));
  return INTERPRETER.test(name) && [undefined, '-', UNKNOWN].includes(script);
}

function writesToDevice(program: Program): boolean {
  const { name, words } = program;
  const operands = operandsOf(program);
  // A disk tool's target that is known only at run time, such as `$DISK`, counts as a device.
  const mayBeDevice = (path: string): boolean => path.startsWith(UNKNOWN) || isDevice(path);
  if (name === 'dd') return words.some((word) => word.startsWith('of=') && mayBeDevice(word.slice('of='.length)));
  if (DISK_TOOL.test(name)) return operands.some(mayBeDevice);
  if (name === 'cp' || name === 'mv') return operands.slice(-1).some(isDevice);
  return (name === 'tee' || name === 'shred') && operands.some(isDevice);
}

function treesDeletedBy(program: Program): string[] {
  const { name, words } = program;
  if (name === 'find' && words.includes('-delete')) return rootsOfFind(words).map((root) => `${root}/*`);
  return name === 'rm' && words.some((word) => /^(-[a-zA-Z]*[rR]|--r)/.test(word)) ? operandsOf(program) : [];
}

function folderEnteredBy(program: Program): string | undefined {
  const { name, words } = program;
  if (name === 'cd' || name === 'pushd') return operandsOf(program)[0] ?? UNKNOWN;
  const changesFolder = name === 'chroot' || (name === 'env' && words.some((word) => /^(-C|--chdir)/.test(word)));
  return changesFolder ? UNKNOWN : undefined;
}

export function operandsOf({ words }: Program): string[] {
  return words.slice(1).filter((word) => !word.startsWith('-'));
}

/** Resolves `path` against the folder `from`. Gives `UNKNOWN` if the result depends on an unknown part, and so could be anywhere. */
export function resolveFrom(from: string, path: string): string {
  return path.includes(UNKNOWN) || (from === UNKNOWN && !posix.isAbsolute(path)) ? UNKNOWN : posix.resolve(from, path);
}

function isDevice(path: string): boolean {
  const normal = posix.normalize(path);
  return normal.startsWith('/dev/') && !HARMLESS_DEVICE.test(normal);
}
