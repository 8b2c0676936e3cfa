/* Reads from git's index the scripts that a command runs, so that `setup` can be inferred from what they need. */
import { posix } from 'node:path';
import { literal, type Git } from '../../git/git.ts';
import { NODE_PROGRAMS, parsePackageJson } from './node.ts';
import { mentions } from './package-folder.ts';

/** For each task runner, the names that its recipe file can have. */
const RECIPE_FILES = {
  make: ['Makefile', 'makefile', 'GNUmakefile'],
  just: ['justfile', 'Justfile', '.justfile'],
  task: ['Taskfile.yml', 'Taskfile.yaml'],
  lefthook: ['lefthook.yml', '.lefthook.yml'],
};
const MOST_SCRIPTS = 20;
const LARGEST_FILE_BYTES = 1024 * 1024;

/** The paths that shell text may name or run. */
export function pathsNamedBy(commands: string): Set<string> {
  const recipes = Object.entries(RECIPE_FILES).flatMap(([name, files]) => (mentions(commands, [name]) ? files : []));
  const words = commands.match(/(?<![\w./$:-])[\w.-]+[./][\w./-]*\w/g) ?? [];
  const named = words.map((word) => posix.normalize(word)).filter((path) => !path.startsWith('..'));
  return new Set([...recipes, ...named]);
}

/** The committed files that shell text names or runs, each with its blob id. */
export async function filesNamedBy(git: Git, commands: string): Promise<Map<string, string>> {
  const paths = pathsNamedBy(commands);
  if (paths.size === 0) return new Map();
  const listed = await stagedFiles(git, [...paths].map(literal));
  return new Map([...listed].filter(([path]) => paths.has(path)).slice(0, MOST_SCRIPTS));
}

/** The files in the index that match `pathspecs`, each with its blob id. */
export async function stagedFiles(git: Git, pathspecs: string[]): Promise<Map<string, string>> {
  const entries = await git.list(['ls-files', '--stage', '-z', '--', ...pathspecs]);
  return new Map(entries.map((entry) => [entry.slice(entry.indexOf('\t') + 1), entry.split(' ')[1] ?? '']));
}

/** Reads the start of a file from the index, so that no symlink is followed. Resolves with '' if there is no such file. */
export async function stagedText(git: Git, path: string): Promise<string> {
  return (await git.shell(`git cat-file blob ":0:$1" | head -c ${LARGEST_FILE_BYTES}`, [path])).stdout;
}

/** Appends to `commands` the text of the shell scripts, recipes and package.json scripts that they run. */
export async function withScripts(git: Git, commands: string): Promise<string> {
  const read = (path: string): Promise<string> => stagedText(git, path);
  const isScript = (path: string): boolean => /(^|\/)\.?[^./]+(\.(ba)?sh|\.ya?ml)?$/.test(path);
  const scripts = await Promise.all([...(await filesNamedBy(git, commands)).keys()].filter(isScript).map(read));
  const text = [commands, ...scripts].join('\n').replace(/^\s*#(?!!).*/gm, '');
  if (!mentions(text, NODE_PROGRAMS)) return text;
  const packageScripts = Object.entries(parsePackageJson(await read('package.json')).scripts);
  const called = packageScripts.flatMap(([name, script]) => (mentions(text, name.split(':')) ? script : []));
  return [text, ...called].join('\n');
}
