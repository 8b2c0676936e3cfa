/* Why a tool call in a chat may skip approval: the user has allowed it for good, or it puts no uncommitted work at risk. */
import { appendFileSync, mkdirSync, readFileSync, statSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { projectKey, type Locations } from '../config/locations.ts';
import { fallBackTo, orElse } from '../core/errors.ts';
import { isWithinGlobLimits } from '../core/globs.ts';
import { isUnder } from '../core/paths.ts';
import { matcherOfGlobs } from '../core/rule-globs.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';
import type { Consent } from '../supervisor/approvals.ts';

export function chatConsent(locations: Locations, env: NodeJS.ProcessEnv): Consent {
  const file = allowedStartsFile(locations);
  return {
    isAlwaysAllowed: (start) => readAllowedStarts(locations).includes(start),
    allowAlways(start) {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      appendFileSync(file, `${start}\n`, { mode: 0o600 });
    },
    uncommittedAmong: (paths, since) => uncommittedAmong(paths, locations, env, since),
  };
}

/**
 * The file of command prefixes that the user lets leave the sandbox, one on each line. It is in myco's folder, which the sandbox hides.
 */
export function allowedStartsFile({ home, project }: Pick<Locations, 'home' | 'project'>): string {
  return join(home, 'unconfined', projectKey(project));
}

export function readAllowedStarts(locations: Locations): string[] {
  return orElse('', () => readFileSync(allowedStartsFile(locations), 'utf8'))
    .split(/\r?\n/)
    .filter(Boolean);
}

async function uncommittedAmong(
  globs: string[],
  { project, inGit }: Locations,
  env: NodeJS.ProcessEnv,
  since: number,
): Promise<string[]> {
  if (!inGit) return [];
  const git = gitWithoutHost(project, env).withoutHooks();
  const names = await git.uncommitted().catch(fallBackTo(undefined));
  if (!names) return ['files of which git can say nothing'];
  const matches = matcherOfGlobs(globs.filter(isWithinGlobLimits));
  const tracked = new Set((await git.attempt(['ls-files', '-z'])).stdout.split('\0'));
  // An untracked file that was made since the user's last message is the agent's own.
  const isScratch = (name: string, { birthtimeMs }: Stats): boolean => !tracked.has(name) && birthtimeMs > since;
  return names.filter((name) => {
    const path = join(project, name);
    const stats = orElse(undefined, () => statSync(path));
    return (
      stats !== undefined && (matches(path) || globs.some((glob) => isUnder(path, glob))) && !isScratch(name, stats)
    );
  });
}
