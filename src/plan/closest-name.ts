import { distance } from 'fastest-levenshtein';

/** The name that `written` equals or misspells, by a letter (two in a long name) or by the order of its letters. */
export function closestName(written: string, names: readonly string[]): string | undefined {
  const typed = written.toLowerCase();
  const lettersOf = (text: string): string => text.split('').sort().join('');
  return (
    names.find((name) => name === typed) ??
    names.find((name) => distance(name, typed) <= (name.length > 7 ? 2 : 1) || lettersOf(name) === lettersOf(typed))
  );
}
