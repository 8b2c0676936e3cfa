import { posix } from 'node:path';
import { SHELLS, type Program, type Script, type Word } from './syntax.ts';

const ESCALATORS = new Set(['sudo', 'doas', 'su', 'pkexec']);
const DOWNLOADERS = new Set(['curl', 'wget']);
const EVALUATORS = new Set(['eval', 'source', '.']);
const INTERPRETER = /^(python[\d.]*|node|perl|ruby)$/;
const DISK_TOOL = /^(mkfs(\..+)?|mkswap|wipefs|shred|fdisk|sfdisk|parted|blkdiscard|tee)$/;
const HARMLESS_DEVICE = /^\/dev\/(null|zero|full|tty|std(in|out|err)|(fd|shm|tcp|udp)\/.*)$/;

/** Why a script should not run unseen, if it should not. `isAllowed` exempts one program, and not those around it. */
export function dangerOf(script: Script, folder: string, isAllowed: (program: Program) => boolean): string | undefined {
  if (!script.understood) return 'it could not be parsed';
  if (script.writes.some(isDevice)) return 'it writes to a device';
  // Which `cd` holds is known only when it runs, so a path must be safe from each.
  const folders: Word[] = [folder];
  for (const program of script.programs) {
    const danger = isAllowed(program) ? undefined : dangerOfProgram(program, folder, folders);
    if (danger) return danger;
    if (program.name === 'cd' || program.name === 'pushd')
      folders.push(resolve(folders.at(-1), operandsOf(program)[0]));
  }
  return undefined;
}

function dangerOfProgram(program: Program, folder: string, folders: Word[]): string | undefined {
  const { name = '' } = program;
  if (ESCALATORS.has(name)) return `it runs ${name}`;
  if (name === 'git' && isForcedPush(program)) return 'it force-pushes';
  if (runsItsInput(program) && program.sources.some((source) => DOWNLOADERS.has(source.name ?? '')))
    return 'it runs a download';
  if (filesWrittenBy(program).some(isDevice)) return 'it writes to a device';
  if (name !== 'rm' || !program.words.some((word) => /^(-[a-zA-Z]*[rR]|--r)/.test(word ?? ''))) return undefined;
  const targets = operandsOf(program).flatMap((operand) => folders.map((from) => resolve(from, operand)));
  const isInside = (path: Word): boolean => path?.startsWith(`${folder}/`) ?? false;
  return targets.every(isInside) ? undefined : "it may delete recursively outside the agent's folder";
}

function isForcedPush({ words }: Program): boolean {
  const { command, args } = gitCommand(words);
  return command === 'push' && args.some((arg) => /^(--force|--mirror|-[a-zA-Z]*f|\+)/.test(arg ?? ''));
}

/** Looks past git's own options, such as `-C folder`. */
export function gitCommand(words: Word[]): { options: Word[]; command: Word; args: Word[] } {
  let at = 1;
  while (words[at]?.startsWith('-')) at += /^(-[cC]|--git-dir|--work-tree|--namespace)$/.test(words[at] ?? '') ? 2 : 1;
  return { options: words.slice(1, at), command: words[at], args: words.slice(at + 1) };
}

function runsItsInput(program: Program): boolean {
  const { name } = program;
  if (name === undefined || SHELLS.has(name) || EVALUATORS.has(name)) return true;
  // `curl … | python3 -m json.tool` only reads it.
  return INTERPRETER.test(name) && [undefined, '-'].includes(program.words[1]);
}

function filesWrittenBy(program: Program): Word[] {
  const { name = '', words } = program;
  if (name === 'dd') return words.flatMap((word) => (word?.startsWith('of=') ? [word.slice('of='.length)] : []));
  if (name === 'cp' || name === 'mv') return operandsOf(program).slice(-1);
  return DISK_TOOL.test(name) ? operandsOf(program) : [];
}

function operandsOf({ words }: Program): Word[] {
  return words.slice(1).filter((word) => !word?.startsWith('-'));
}

function resolve(from: Word, path: Word): Word {
  if (path === undefined || (from === undefined && !posix.isAbsolute(path))) return undefined;
  return posix.resolve(from ?? '/', path);
}

function isDevice(path: Word): boolean {
  const normal = posix.normalize(path ?? '');
  return normal.startsWith('/dev/') && !HARMLESS_DEVICE.test(normal);
}

/** Whether a redirection goes anywhere that keeps what is written. */
export function writesFiles({ writes }: Script): boolean {
  return writes.some((path) => !/^\/dev\/(null|stdout|stderr)$/.test(path ?? ''));
}
