/** Quotes text as one word of a POSIX shell command, but only if needed, since people read these commands too. */
export function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
