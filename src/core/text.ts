/** The texts that are there, with a blank line between. */
export function paragraphs(...texts: (string | false | undefined)[]): string {
  return texts.filter(Boolean).join('\n\n');
}

/** A list that is short enough for a sentence. */
export function someOf(names: string[], shown = 8): string {
  return names.slice(0, shown).join(', ') + (names.length > shown ? ` and ${names.length - shown} more` : '');
}

/** Both ends, since the end of some output is what says how it went. */
export function shortened(words: string, longest: number): string {
  if (words.length <= longest) return words;
  const half = Math.floor(longest / 2);
  return `${words.slice(0, half)}\n[${words.length - 2 * half} characters are left out]\n${words.slice(-half)}`;
}
