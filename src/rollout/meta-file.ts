import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '../core/atomic-write.ts';
import { orElse } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import { metaSchema, type Meta } from './records.ts';

/* A copy of what the `meta` records add up to, so that a list of sessions reads no rollout whole. It can always be made again. */

const FILE = 'meta.json';

export function readMeta(sessionFolder: string): Meta | undefined {
  return orElse(undefined, () => parseJson(readFileSync(join(sessionFolder, FILE), 'utf8'), metaSchema));
}

export function writeMeta(sessionFolder: string, meta: Meta): void {
  orElse(undefined, () => writeAtomically(join(sessionFolder, FILE), Buffer.from(JSON.stringify(meta))));
}
