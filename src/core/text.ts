import { endOf, startOf } from './cuts.ts';

/** Joins the non-empty texts with blank lines. */
export function paragraphs(...texts: (string | false | undefined)[]): string {
  return texts.filter(Boolean).join('\n\n');
}

/** The first few names, for use in a sentence: "a, b and 3 more". */
export function someOf(names: string[], shown = 8): string {
  return names.slice(0, shown).join(', ') + (names.length > shown ? ` and ${names.length - shown} more` : '');
}

/** Cuts the middle out of a long text. The end is kept because the end of output usually says how a command went. */
export function shortened(value: string, longest: number): string {
  if (value.length <= longest) return value;
  const half = Math.floor(longest / 2);
  const [start, end] = [startOf(value, half), endOf(value, half)];
  return `${start}\n[${value.length - start.length - end.length} characters are left out]\n${end}`;
}

export function plural(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}
