/** Text as one word of a POSIX shell command. It is quoted only if it has to be, since people read these commands too. */
export function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
