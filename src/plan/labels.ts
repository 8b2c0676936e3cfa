/* Recognises the ids (labels) that plans put in front of task titles. */
import { TASK_WORDS } from './vocabulary.ts';

const NUMBER = '\\d{1,4}(?:\\.\\d{1,4}){0,5}[a-z]?';
const CODE = '[A-Z][A-Z\\d]{0,9}(?:[-_.][A-Z\\d]{1,9}){0,3}?[-_.]?\\d{1,5}(?:\\.\\d{1,4}){0,5}[a-zA-Z]?';
/** A leading id such as `1.2 `, `**T001**: ` or `[F1-T1] `. Captures the opening markup, id and closing markup. */
const LEADING = new RegExp(
  `^([*_\`[]{0,3})(${NUMBER}|${CODE})([*_\`\\].:：)、]{0,5})(?:\\s+|$|(?<=[：、])|(?=\\[P\\])|(?<=^\\d+\\.)(?=\\p{L}{2}))(?:[-–—:·]\\s+)?`,
  'u',
);
const TASK_PREFIX = new RegExp(`^([*_\`[]{0,3})(?:${TASK_WORDS})(?: #?|(?=\\d))`, 'iu');

/** What may come before the id: tags such as `[P]` and `[US1]`, emoji, and `~~`. */
const DECORATION = /^(?:(?:\[(?:P|US-?\d+)\]|\p{Extended_Pictographic}\ufe0f?|~~) ?){1,4}/u;

export interface LabelledText {
  label: string;
  rest: string;
}

/** Splits a line into its leading id, such as `T001`, `1.2`, `3.` or `F1-T1`, and the rest. */
export function leadingLabel(text: string): LabelledText | undefined {
  const decoration = DECORATION.exec(text)?.[0] ?? '';
  const found = decoration ? bareLabel(text.slice(decoration.length)) : undefined;
  return found ? { ...found, rest: decoration + found.rest } : bareLabel(text);
}

function bareLabel(text: string): LabelledText | undefined {
  const bare = text.replace(TASK_PREFIX, '$1');
  const [all, opening = '', label, closing = ''] = LEADING.exec(bare) ?? [];
  if (all === undefined || label === undefined) return undefined;
  // "404 page" starts with a number, but not with an id.
  if (/^\d+[a-z]?$/.test(label) && !closing && bare === text) return undefined;
  const rest = bare.slice(all.length);
  return { label, rest: opening.includes('**') && !closing.includes('**') ? rest.replace('**', '') : rest };
}

/** The prefix that the ids of one series share, in lower case: `t` for `T012`, and an empty string for `1.2`. */
export function prefixOf(label: string): string {
  return /^\D*/.exec(label)?.[0].toLowerCase() ?? '';
}

/** The labels of a label's parents: `1.2` and `1` for `1.2.3`. */
export function parentLabels(label: string): string[] {
  const parts = label.split('.');
  return parts.slice(1).map((_, dropped) => parts.slice(0, -1 - dropped).join('.'));
}
