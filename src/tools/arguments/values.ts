/* Converts a value to the type that its schema asks for, where that leaves no doubt. Other values stay, and fail the check. */
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';

/** The part of a JSON schema that says what type a value has. */
export interface ValueSchema {
  type?: string;
  enum?: unknown[];
  items?: ValueSchema;
}

const NUMBER = /^-?\d+(\.\d+)?$/;
const TRUTHS = new Map(Object.entries({ true: true, yes: true, 1: true, false: false, no: false, 0: false }));
const NOTHING = new Set(['', 'null', 'none', 'undefined']);
/** What parts the numbers of a list or a range: `1, 20`, `1-20`, `1:20` or `1..20`. */
const BETWEEN_NUMBERS = /,|:|\.\.|(?<=\d) ?-(?= ?\d)/;

/** A name without its case and separators, so that `oldStr` and `old-str` are both `old_str`. */
export function simplified(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, '');
}

/** Whether a value stands for an argument that is left out. */
export function isAbsent(value: unknown, schema: ValueSchema = { type: 'string' }): boolean {
  if (value === null || value === undefined) return true;
  const word = typeof value === 'string' ? simplified(value) : undefined;
  if (word === undefined || !NOTHING.has(word)) return false;
  return schema.enum ? !schema.enum.includes(word) : schema.type !== 'string';
}

export function converted(value: unknown, schema: ValueSchema): unknown {
  const word = typeof value === 'object' ? '' : String(value as string | number | boolean).trim();
  switch (schema.type) {
    case 'number':
    case 'integer':
      return NUMBER.test(word) ? Number(word) : value;
    case 'boolean':
      return TRUTHS.get(word.toLowerCase()) ?? value;
    case 'array':
      return itemsOf(value, schema.items ?? {}).map((item) => converted(item, schema.items ?? {}));
    case 'string':
      if (schema.enum) return schema.enum.find((choice) => simplified(String(choice)) === simplified(word)) ?? value;
      // Only a whole number still has the digits that were written: JSON has made 1.10 into 1.1.
      return Number.isSafeInteger(value) || typeof value === 'boolean' ? word : value;
    default:
      return value;
  }
}

function itemsOf(value: unknown, { type }: ValueSchema): unknown[] {
  if (Array.isArray(value)) return value;
  if (typeof value !== 'string') return [value];
  const list = z.array(z.unknown());
  // Python's way to print a list is JSON but for its quotes.
  const parsed =
    parseJson(value, list) ?? (value.includes('"') ? undefined : parseJson(value.replaceAll("'", '"'), list));
  if (parsed) return parsed;
  return type === 'integer' ? value.replace(/[[\]()]/g, '').split(BETWEEN_NUMBERS) : [value];
}
