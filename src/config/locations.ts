import { createHash } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { repositoryAround } from './repository.ts';

export interface Locations {
  cwd: string;
  /** The root of the git repository around `cwd`, or `cwd` itself outside git. */
  project: string;
  inGit: boolean;
  /** `$MYCO_HOME`. */
  home: string;
  userHome: string;
  /** Where Claude Code and Codex keep the user's set-up. */
  claudeHome: string;
  codexHome: string;
}

export function locate(folder: string, env: NodeJS.ProcessEnv): Locations {
  const cwd = realpathSync(folder);
  const repository = repositoryAround(cwd, env);
  const userHome = env.HOME || homedir();
  const home = resolve(cwd, env.MYCO_HOME || join(userHome, '.myco'));
  const claudeHome = resolve(cwd, env.CLAUDE_CONFIG_DIR || join(userHome, '.claude'));
  const codexHome = resolve(cwd, env.CODEX_HOME || join(userHome, '.codex'));
  return { cwd, project: repository ?? cwd, inGit: repository !== undefined, home, userHome, claudeHome, codexHome };
}

/** The name under which a project's files are kept in `$MYCO_HOME`. It starts with the project's name, for people to recognise. */
export function projectKey(project: string): string {
  return `${basename(project).slice(0, 60)}-${createHash('sha256').update(project).digest('hex').slice(0, 24)}`;
}
