/* Works out which files a worker wrote itself, as opposed to those that a build or a test run made. */

import { posix } from 'node:path';
import { readScript, UNKNOWN, type Program } from '../../tools/shell/syntax.ts';
import type { WorkerWrite } from './worker-writes.ts';

/** Programs that put nothing in a file but what the worker typed. */
const TYPING = new Set('cd pushd popd mkdir echo printf tee touch mv chmod ls git set sh bash'.split(' '));
const INTERPRETER = /^(node|bun|deno|python[\d.]*|ruby|perl)$/;
/** How a one-line script writes a file. The group is the file's path. */
const WRITING_CALLS = [
  /\b(?:(?:write|append)(?:Text)?File(?:Sync)?|(?:File|IO|Bun)\.write)\(\s?\\?["'`]([^"'`\\\n]+)/g,
  /\bopen\(\s?\\?["']([^"'\\\n]+)\\?["'],\s?(?:mode=)?\\?["'][wax]/g,
  /\bPath\(\\?["']([^"'\\\n]+)\\?["']\)\.write_/g,
];
/** Build output folders. A file that is copied or redirected into one counts as built, and not as written by hand. */
const BUILD_FOLDER = /^(build|out|bin|obj|_build|_site|public)\/|(^|\/)(dist|target)(\/|$)/;
/** The most folders that a relative path is tried in. */
const MOST_FOLDERS = 16;

/**
 * The paths, from `root`, that `writes` may have written by hand. A relative path is given for each folder that its
 * command visits, so some of the paths do not exist.
 */
export function pathsWrittenByHand(writes: WorkerWrite[], root: string): string[] {
  const fromRoot = (folder: string, path: string): string => posix.relative(root, posix.resolve(root, folder, path));
  const paths: string[] = [];
  let shellFolders = ['.'];
  for (const { path, command } of writes) {
    if (path !== undefined) paths.push(fromRoot('.', path));
    if (!command) continue;
    const { programs, writes: redirected } = readScript(command.line);
    const folders = foldersVisited(programs, command.isInFolder ? ['.'] : shellFolders);
    if (!command.isInFolder) shellFolders = folders;

    const isTyped = command.line.includes('<<') || programs.every(onlyTypes);
    const targets = [...redirected, ...programs.flatMap((program) => targetsOf(program, command.line))];
    const found = folders.flatMap((folder) => targets.map((target) => fromRoot(folder, target)));
    paths.push(...found.filter((each) => isTyped || !BUILD_FOLDER.test(each)));
  }
  return [...new Set(paths)].filter((path) => path && !path.includes(UNKNOWN) && !/^\.\.(\/|$)/.test(path));
}

/** Every folder that a command may run in. A subshell undoes its `cd`, so each `cd` is tried from all the folders before it. */
function foldersVisited(programs: Program[], start: string[]): string[] {
  let folders = start;
  for (const program of programs.filter(({ name }) => name === 'cd' || name === 'pushd')) {
    const [to = '.'] = operandsOf(program);
    const reached = folders.map((from) => (posix.isAbsolute(to) ? to : posix.join(from, to)));
    folders = [...new Set([...reached, '.', ...folders])].slice(0, MOST_FOLDERS);
  }
  return folders;
}

function onlyTypes(program: Program): boolean {
  return TYPING.has(program.name) || runsInlineCode(program);
}

function runsInlineCode({ name, words: [, ...args] }: Program): boolean {
  return INTERPRETER.test(name) && (args.length === 0 || args.some((arg) => /^(-[ecp]?|--eval|eval)$/.test(arg)));
}

function targetsOf(program: Program, line: string): string[] {
  const operands = operandsOf(program);
  if (program.name === 'tee') return operands;
  // An empty file is only a marker, unless it is one such as `__init__.py` or `.gitkeep`.
  if (program.name === 'touch') return operands.filter((path) => posix.basename(path).includes('.'));
  if (['cp', 'mv', 'install'].includes(program.name)) {
    // The last operand is either the new file, or the folder that it goes in.
    const to = operands.pop() ?? '';
    return [to, ...operands.map((from) => posix.join(to, posix.basename(from)))];
  }
  if (!runsInlineCode(program)) return [];
  return WRITING_CALLS.flatMap((call) => [...line.matchAll(call)].map(([, path = '']) => path));
}

function operandsOf({ words }: Program): string[] {
  return words.slice(1).filter((word) => !word.startsWith('-'));
}
