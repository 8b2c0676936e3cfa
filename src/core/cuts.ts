/*
 * Cuts text and UTF-8 bytes between characters, as a reader sees them: an accent stays with its letter, and an emoji
 * stays whole. Intl.Segmenter is not used, because it crashes a Node with little ICU data, as a remote host may have.
 */

/** The longest character that is kept whole, in UTF-16 units. Hostile text can stack accents without end. */
const LONGEST_CHARACTER = 32;
const LONGEST_UTF8_SEQUENCE = 4;
const JOINER = '\u200d';
/** What belongs to the code point before it: a mark, a skin tone, a joiner, or a tag of a regional flag. */
const STARTS_ATTACHED = /^(?:\p{M}|\p{Emoji_Modifier}|\u200d|[\u{e0020}-\u{e007f}])/u;
const STARTS_WITH_FLAG_LETTER = /^\p{Regional_Indicator}/u;

/** The start of a text, at most `length` long. */
export function startOf(text: string, length: number): string {
  return text.slice(0, boundaryNear(text, Math.max(0, length), -1));
}

/** The end of a text, at most `length` long. */
export function endOf(text: string, length: number): string {
  return text.slice(boundaryNear(text, Math.max(0, text.length - length), 1));
}

/** Where the character starts that has the byte at `index`. */
export function characterStart(bytes: Buffer, index: number): number {
  const at = sequenceStart(bytes, Math.max(0, index));
  const before = bytes.toString('utf8', sequenceStart(bytes, Math.max(0, at - 8 * LONGEST_CHARACTER)), at);
  const kept = startOf(before + bytes.toString('utf8', at, at + LONGEST_UTF8_SEQUENCE), before.length);
  return Math.max(0, at - Buffer.byteLength(before.slice(kept.length)));
}

/** How many of the bytes come before a last UTF-8 sequence whose end has not arrived yet. */
export function finishedLength(bytes: Buffer): number {
  const start = sequenceStart(bytes, bytes.length - 1);
  // The first byte of a sequence starts with as many 1 bits as the sequence has bytes.
  const announced = Math.clz32(~((bytes[start] ?? 0) << 24));
  const isOpen = announced > 1 && announced <= LONGEST_UTF8_SEQUENCE && start + announced > bytes.length;
  return isOpen ? start : bytes.length;
}

function sequenceStart(bytes: Buffer, index: number): number {
  const continues = (at: number): boolean => ((bytes[at] ?? 0) & 0xc0) === 0x80;
  let at = index;
  while (at > 0 && index - at < LONGEST_UTF8_SEQUENCE - 1 && continues(at)) at--;
  return at;
}

function boundaryNear(text: string, index: number, step: 1 | -1): number {
  for (let at = index; Math.abs(at - index) <= LONGEST_CHARACTER; at += step) if (isBoundary(text, at)) return at;
  return splitsCodePoint(text, index) ? index + step : index;
}

function isBoundary(text: string, at: number): boolean {
  if (at <= 0 || at >= text.length) return true;
  if (splitsCodePoint(text, at) || text[at - 1] === JOINER || STARTS_ATTACHED.test(text.slice(at, at + 2)))
    return false;
  // A flag is a pair of letters, each two units long.
  const isFlagLetter = (start: number): boolean => STARTS_WITH_FLAG_LETTER.test(text.slice(start, start + 2));
  let first = at;
  while (first >= 2 && isFlagLetter(first) && isFlagLetter(first - 2)) first -= 2;
  return (at - first) % 4 === 0;
}

function splitsCodePoint(text: string, at: number): boolean {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff;
}
