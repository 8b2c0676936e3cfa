/* Finds the settings and data that a variable such as `XDG_CONFIG_HOME` has moved from their usual place in the home folder. */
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

/**
 * Returns a function that maps a usual path to where it really is under `env`. With `XDG_CONFIG_HOME=/xdg`, it maps
 * `~/.config/gh` to `/xdg/gh`. A path that no variable affects is returned unchanged.
 */
export function actualPathFinder(env: NodeJS.ProcessEnv): (path: string) => string {
  const moves = MOVES.flatMap(({ usual, variable, as = '' }) => {
    const to = env[variable] ?? '';
    return isAbsolute(to) ? { from: join(homedir(), usual), to: join(to, as) } : [];
  });
  return (path) => {
    const move = moves.find(({ from }) => isUnder(path, from));
    return move ? join(move.to, relative(move.from, path)) : path;
  };
}
