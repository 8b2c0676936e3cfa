/* `meta.json` caches the result of the `meta` records, so that listing sessions reads no whole rollout. It can be rebuilt. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '../core/atomic-write.ts';
import { orElse } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import { metaSchema, type Meta } from './records.ts';

const FILE = 'meta.json';

export function readMeta(sessionFolder: string): Meta | undefined {
  return orElse(undefined, () => parseJson(readFileSync(join(sessionFolder, FILE), 'utf8'), metaSchema));
}

export function writeMeta(sessionFolder: string, meta: Meta): void {
  orElse(undefined, () => writeAtomically(join(sessionFolder, FILE), Buffer.from(JSON.stringify(meta))));
}
