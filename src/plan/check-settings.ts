/* The values of `review`, `strict` and `fail_first`, as a plan writes them. */

import * as z from 'zod';
import { failFirstSchema } from '../core/evidence.ts';

const word = z.string('expected one word').trim().toLowerCase();

export const switchValue = word.pipe(z.stringbool('expected true or false'));

/** Whether work is reviewed, or else the name of the model that reviews it. */
export const reviewValue = z.union(
  [switchValue, z.string().regex(/^[\w.-]+\/\S+$/)],
  'expected true, false, or a model as PROVIDER/ID',
);

export const failFirstValue = z.union(
  [word.pipe(failFirstSchema), switchValue.transform((isOn) => (isOn ? ('report' as const) : ('off' as const)))],
  'expected off, report or require',
);
