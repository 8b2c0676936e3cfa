/* The values of `review`, `strict` and `fail_first`, as a plan writes them. */

import * as z from 'zod';
import { AGENT_PREFIX } from '../config/agent-profiles.ts';
import { failFirstSchema } from '../core/evidence.ts';

const word = z.string('expected one word').trim().toLowerCase();

export const switchValue = word.pipe(z.stringbool('expected true or false'));

/** `PROVIDER/ID`, but not the path of a file or a folder, which a task may ask to have reviewed. */
const MODEL_NAME = /^script\/|^(?!(?:src|lib|app|docs?|tests?)\/)[\w-]+\/\S+(?<!\/|\.[a-z]{1,4})$/;

/** Whether work is reviewed, or else the name of the model that reviews it. */
export const reviewValue = z.union(
  [switchValue, z.string().regex(MODEL_NAME)],
  'expected true, false, or a model as PROVIDER/ID, or the name of an external agent',
);

/** Turns the bare name of an agent into `agent/NAME`, which `reviewValue` takes. Any other word stays as it is. */
export function withAgentPrefix(value: string, agents: readonly string[]): string {
  return agents.includes(value) ? AGENT_PREFIX + value : value;
}

export const failFirstValue = z.union(
  [word.pipe(failFirstSchema), switchValue.transform((isOn) => (isOn ? ('report' as const) : ('off' as const)))],
  'expected off, report or require',
);
