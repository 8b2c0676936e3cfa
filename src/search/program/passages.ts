import { startOf } from '../../core/cuts.ts';

/** The most characters in a passage. For code, this is about the 256 tokens that the embedding model reads. */
const MAX_LENGTH = 800;
/** Past this length a blank line or heading ends a passage, so that an edit seldom shifts the passages after it. */
const SOFT_LENGTH = 300;

export interface PassageText {
  line: number;
  endLine: number;
  text: string;
}

export function passagesOf(content: string): PassageText[] {
  const passages: PassageText[] = [];
  let open: PassageText | undefined;
  for (const [index, whole] of content.split(/\r?\n/).entries()) {
    const line = index + 1;
    if (open && open.text.length >= SOFT_LENGTH && /^(\s*$|#+ )/.test(whole)) open = undefined;
    for (const text of piecesOf(whole.trimEnd())) {
      if (open && open.text.length + text.length < MAX_LENGTH) {
        open.text += '\n'.repeat(Math.min(line - open.endLine, 2)) + text;
        open.endLine = line;
      } else passages.push((open = { line, endLine: line, text }));
    }
  }
  return passages.filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
}

/** Splits a line that is longer than a passage, at spaces where possible. */
function* piecesOf(line: string): Generator<string> {
  for (let rest = line; rest !== '';) {
    const space = rest.lastIndexOf(' ', MAX_LENGTH - 1);
    const end = rest.length > MAX_LENGTH && space > SOFT_LENGTH ? space + 1 : MAX_LENGTH;
    const piece = startOf(rest, end);
    yield piece;
    rest = rest.slice(piece.length);
  }
}
