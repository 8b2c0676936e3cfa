/* A hook runs outside the sandbox, and an agent can rewrite the project. So trust in a hook includes its scripts. */
import { createHash } from 'node:crypto';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { ANYWHERE, catchUnreadable, listProjectFolder, readProjectFile } from '../../core/project-file.ts';

const LARGEST_SCRIPT_BYTES = 4 * 1024 * 1024;
const MOST_WORDS = 200;
const MOST_NEIGHBOURS = 200;
const SCRIPT_NAME = /\.(sh|bash|zsh|py|[cm]?[jt]s|rb|pl|php|lua|go|awk|jq)$/;
/** The ways in which a command names the project's folder. */
const PROJECT_FOLDER =
  /\$\{CLAUDE_PROJECT_DIR[^}]{0,80}\}|\$CLAUDE_PROJECT_DIR|\$PWD|\$\((git rev-parse|pwd)[^)]{0,80}\)/g;

/**
 * The digests of the project's scripts that a command names, and of those beside them in a folder called `hooks`.
 * `known` keeps the digests by path, so that many hooks read a file only once.
 */
export function scriptsRunBy(
  command: string,
  project: string,
  known = new Map<string, string>(),
): Record<string, string> {
  const plain = command.replace(PROJECT_FOLDER, '.');
  const words = [...plain.replace(/["']/g, '').split(/[\s;&|()<>=]+/), ...plain.split(/["']/)].slice(0, MOST_WORDS);
  const named = words.map((word) => resolve(project, word)).filter((path) => isUnder(path, project));
  const neighbours = [...new Set(named.map(dirname))]
    .filter((folder) => basename(folder) === 'hooks')
    .flatMap((folder) => {
      const names = catchUnreadable(() => listProjectFolder(folder, ANYWHERE)) ?? [];
      return names.slice(0, MOST_NEIGHBOURS).map((name) => join(folder, name));
    });
  const digests = [...new Set([...named, ...neighbours])].flatMap((path): [string, string][] => {
    const digest = known.get(path) ?? digestOfScript(path);
    known.set(path, digest);
    return digest ? [[relative(project, path), digest]] : [];
  });
  return Object.fromEntries(digests);
}

/** A script's digest. Empty for any other file, since the hook itself may write such a file, for example its log. */
function digestOfScript(path: string): string {
  const bytes = catchUnreadable(() => readProjectFile(path, { root: ANYWHERE, maxBytes: LARGEST_SCRIPT_BYTES }));
  const isScript = bytes && (SCRIPT_NAME.test(path) || bytes.toString('latin1', 0, 2) === '#!');
  return isScript ? createHash('sha256').update(bytes).digest('hex') : '';
}

/** The path of a script of `command` that has changed, appeared or disappeared since the digests in `scripts` were taken. */
export function changedScript(command: string, scripts: Record<string, string>, project: string): string | undefined {
  const now = scriptsRunBy(command, project);
  return Object.keys({ ...scripts, ...now }).find((path) => scripts[path] !== now[path]);
}
