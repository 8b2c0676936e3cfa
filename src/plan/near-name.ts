import { distance } from 'fastest-levenshtein';

/** The one of `names` that `written` is, or is a slip of: a letter lost, added or changed, or its letters swapped. */
export function nearName(written: string, names: readonly string[]): string | undefined {
  const typed = written.toLowerCase();
  const lettersOf = (text: string): string => text.split('').sort().join('');
  return (
    names.find((name) => name === typed) ??
    names.find((name) => distance(name, typed) <= (name.length > 7 ? 2 : 1) || lettersOf(name) === lettersOf(typed))
  );
}
