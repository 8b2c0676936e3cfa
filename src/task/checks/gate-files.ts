/* Finds changes to what the gate runs, or to how it judges. */

import type { ChangedFile } from '../change.ts';
import type { Finding } from './finding.ts';
import { findHooks } from './gate-files/hooks.ts';

export async function findGateChanges(
  change: ChangedFile[],
  _gates: string[],
  _readBefore: (path: string) => Promise<string | undefined>,
): Promise<Finding[]> {
  return change.flatMap(findHooks);
}
