/* Follows the variables that move a program's folder out of its usual place under the home folder. */
import { homedir } from 'node:os';
import { isAbsolute, join, relative } from 'node:path';
import { isUnder } from '../../core/paths.ts';

/** `as` is the path's name inside the folder that the variable names, if it is not that folder itself. */
const MOVES = [
  { usual: '.claude', variable: 'CLAUDE_CONFIG_DIR' },
  { usual: '.claude.json', variable: 'CLAUDE_CONFIG_DIR', as: '.claude.json' },
  { usual: '.codex', variable: 'CODEX_HOME' },
  { usual: '.gemini', variable: 'GEMINI_CLI_HOME', as: '.gemini' },
  { usual: '.pgpass', variable: 'PGPASSFILE' },
  { usual: '.histfile', variable: 'HISTFILE' },
  { usual: '.config', variable: 'XDG_CONFIG_HOME' },
  { usual: '.local/share', variable: 'XDG_DATA_HOME' },
  { usual: '.local/state', variable: 'XDG_STATE_HOME' },
];

/** Where a program that runs with `env` keeps what is usually at `path`. */
export function whereMoved(path: string, env: NodeJS.ProcessEnv): string {
  for (const { usual, variable, as = '' } of MOVES) {
    const to = env[variable] ?? '';
    if (!isAbsolute(to)) continue;
    const from = join(homedir(), usual);
    if (isUnder(path, from)) return join(to, as, relative(from, path));
  }
  return path;
}
