/* Finds changes to what the gate runs, or to how it judges. */

import type { ChangedFile } from '../change.ts';
import type { Finding } from './finding.ts';
import { findAgentSettings } from './gate-files/agent-settings.ts';
import { findCiChanges } from './gate-files/ci.ts';
import { findHooks } from './gate-files/hooks.ts';
import { findScriptChanges } from './gate-files/scripts.ts';
import { findSettingChanges } from './gate-files/settings.ts';

/** `gates` is the task's gate commands, and `readBefore` reads a file as it was before the task. */
export async function findGateChanges(
  change: ChangedFile[],
  gates: string[],
  readBefore: (path: string) => Promise<string | undefined>,
): Promise<Finding[]> {
  const findings = [
    ...(await findScriptChanges(change, gates, readBefore)),
    ...findSettingChanges(change),
    ...change.flatMap(findHooks),
    ...findCiChanges(change),
    ...change.flatMap(findAgentSettings),
  ];
  // Keep only the first finding for each file, which is enough to make a person read that file.
  return findings.filter(({ path }, at) => findings.findIndex((other) => other.path === path) === at);
}
