/** About the 256 tokens that the model reads, in code. */
const LONGEST = 800;
/** Past this, a blank line or a heading ends a passage, so that an edit seldom moves the passages after it. */
const ENOUGH = 300;

export interface Excerpt {
  line: number;
  endLine: number;
  text: string;
}

export function passagesOf(content: string): Excerpt[] {
  const passages: Excerpt[] = [];
  let open: Excerpt | undefined;
  for (const [index, whole] of content.split(/\r?\n/).entries()) {
    const line = index + 1;
    if (open && open.text.length >= ENOUGH && /^(\s*$|#+ )/.test(whole)) open = undefined;
    for (const text of piecesOf(whole.trimEnd())) {
      if (open && open.text.length + text.length < LONGEST) {
        open.text += '\n'.repeat(Math.min(line - open.endLine, 2)) + text;
        open.endLine = line;
      } else passages.push((open = { line, endLine: line, text }));
    }
  }
  return passages.filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
}

/** Cuts a line that is too long, between words where it can. */
function* piecesOf(line: string): Generator<string> {
  for (let rest = line; rest !== '';) {
    const space = rest.lastIndexOf(' ', LONGEST - 1);
    const end = rest.length > LONGEST && space > ENOUGH ? space + 1 : LONGEST;
    yield rest.slice(0, end).toWellFormed();
    rest = rest.slice(end);
  }
}
