/** The texts that are there, with a blank line between. */
export function paragraphs(...texts: (string | false | undefined)[]): string {
  return texts.filter(Boolean).join('\n\n');
}

/** A list that is short enough for a sentence. */
export function someOf(names: string[], shown = 8): string {
  return names.slice(0, shown).join(', ') + (names.length > shown ? ` and ${names.length - shown} more` : '');
}
