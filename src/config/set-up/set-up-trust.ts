/*
 * Stores the trust in a set-up of Claude Code or Codex. It is kept apart from the trust in myco's own config, so that
 * trusting one at some time never starts or stops the other.
 */
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeAtomically } from '../../core/atomic-write.ts';
import { orElse } from '../../core/errors.ts';
import { projectKey, type Locations } from '../locations.ts';
import type { SetUpPart } from './part.ts';

/** What a set-up has that can run a command or loosen a guard. */
export const GRANT_KINDS = ['allow', 'hooks', 'env', 'mcp', 'inlineCommands'] as const;

/** All that one file has of one of those kinds. */
export interface SetUpGrant extends Pick<SetUpPart, 'file' | 'owner'> {
  kind: (typeof GRANT_KINDS)[number];
  value: object;
}

/** The user's own files are trusted once and for all. A project's grant is trusted until it changes. */
export function readSetUpTrust(locations: Locations): (grant: SetUpGrant) => boolean {
  const digests = orElse('', () => readFileSync(fileFor('project', locations), 'utf8')).split('\n');
  const hasConsented = existsSync(fileFor('user', locations));
  return (grant) => (grant.owner === 'user' ? hasConsented : digests.includes(digestOf(grant)));
}

export function trustSetUp(owner: SetUpGrant['owner'], grants: SetUpGrant[], locations: Locations): void {
  const file = fileFor(owner, locations);
  if (owner === 'project' && grants.length === 0) return distrustSetUp(owner, locations);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeAtomically(file, Buffer.from(owner === 'user' ? '' : grants.map(digestOf).join('\n')));
}

export function distrustSetUp(owner: SetUpGrant['owner'], locations: Locations): void {
  rmSync(fileFor(owner, locations), { force: true });
}

function fileFor(owner: SetUpGrant['owner'], { home, project }: Locations): string {
  return join(home, 'trust', `${owner === 'user' ? 'user' : projectKey(project)}.set-up`);
}

function digestOf({ file, kind, value }: SetUpGrant): string {
  return createHash('sha256')
    .update(JSON.stringify([file, kind, value]))
    .digest('hex');
}
