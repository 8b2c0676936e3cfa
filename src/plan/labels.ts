import { TASK_WORDS } from './vocabulary.ts';

const NUMBER = '\\d{1,4}(?:\\.\\d{1,4}){0,5}[a-z]?';
const CODE = '[A-Z][A-Z\\d]{0,9}(?:[-_.][A-Z\\d]{1,9}){0,3}?[-_.]?\\d{1,5}(?:\\.\\d{1,4}){0,5}[a-zA-Z]?';
const LEADING = new RegExp(
  `^([*_\`[]{0,3})(${NUMBER}|${CODE})([*_\`\\].:：)、]{0,5})(?:\\s+|$|(?<=[：、])|(?=\\[P\\])|(?<=^\\d+\\.)(?=\\p{L}{2}))(?:[-–—:·]\\s+)?`,
  'u',
);
const TASK_PREFIX = new RegExp(`^([*_\`[]{0,3})(?:${TASK_WORDS})(?: #?|(?=\\d))`, 'iu');

/** Tags, symbols and a strike-through may stand before the id. */
const DECORATION = /^(?:(?:\[(?:P|US-?\d+)\]|\p{Extended_Pictographic}\ufe0f?|~~) ?){1,4}/u;

export interface Labelled {
  label: string;
  rest: string;
}

/** The id that a line starts with, such as `T001`, `1.2`, `3.` or `F1-T1`. */
export function leadingLabel(text: string): Labelled | undefined {
  const decoration = DECORATION.exec(text)?.[0] ?? '';
  const found = decoration ? bareLabel(text.slice(decoration.length)) : undefined;
  return found ? { ...found, rest: decoration + found.rest } : bareLabel(text);
}

function bareLabel(text: string): Labelled | undefined {
  const bare = text.replace(TASK_PREFIX, '$1');
  const [all, opening = '', label, closing = ''] = LEADING.exec(bare) ?? [];
  if (all === undefined || label === undefined) return undefined;
  // "404 page" starts with a number, but not with an id.
  if (/^\d+[a-z]?$/.test(label) && !closing && bare === text) return undefined;
  const rest = bare.slice(all.length);
  return { label, rest: opening.includes('**') && !closing.includes('**') ? rest.replace('**', '') : rest };
}

/** What ids of one series have in common: `T` for `T012`, and nothing for `1.2`. */
export function familyOf(label: string): string {
  return /^\D*/.exec(label)?.[0].toLowerCase() ?? '';
}

/** The labels above one: `1.2` and `1` for `1.2.3`. */
export function parentLabels(label: string): string[] {
  const parts = label.split('.');
  return parts.slice(1).map((_, dropped) => parts.slice(0, -1 - dropped).join('.'));
}
