import { join } from 'node:path';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { scratch, writeFiles, type Files } from './scratch.ts';

/** A home folder with a project in `app`, and no process. */
export function homeWith(files: Files, more: NodeJS.ProcessEnv = {}) {
  const home = scratch({ 'app/README.md': '', ...files });
  const env = { HOME: home, ...more };
  const cwd = join(home, 'app');
  const locations = locate(cwd, env);
  const write = (changed: Files) => writeFiles(home, changed);
  return { home, cwd, env, locations, write, config: () => loadConfig(locations, env, {}) };
}

/** The `hooks` of Claude Code's settings, from `[event, command, matcher]`. */
export function hooksOf(...list: [event: string, command: string, matcher?: string][]) {
  const hooks: Record<string, object[]> = {};
  for (const [event, command, matcher] of list)
    (hooks[event] ??= []).push({ matcher, hooks: [{ type: 'command', command }] });
  return hooks;
}
