import { encodingOf } from './encoding.ts';

const LF = 0x0a;
const CR = 0x0d;
const OPENING_BRACKET = 0x5b;
const TICK = 0x78;
const SPACE = 0x20;

/**
 * Ticks or clears the checkbox on each of `lines` (from 1). It works on code units and never decodes the file,
 * so every other byte stays as it was, even one that is not valid text.
 */
export function tick(original: Uint8Array, lines: ReadonlySet<number>, ticked = true): Buffer {
  const bytes = Buffer.from(original);
  const encoding = encodingOf(bytes);
  const width = encoding === 'utf-8' ? 1 : 2;
  const bigEndian = encoding === 'utf-16be';
  const unitAt = (at: number): number => (bigEndian ? bytes.readUIntBE(at, width) : bytes.readUIntLE(at, width));

  let line = 1;
  let lastMarked = 0;
  for (let at = 0; at + 2 * width <= bytes.length; at += width) {
    const unit = unitAt(at);
    if (unit === LF || (unit === CR && unitAt(at + width) !== LF)) line++;
    if (unit !== OPENING_BRACKET || line === lastMarked || !lines.has(line)) continue;
    bytes[at + width + (bigEndian ? 1 : 0)] = ticked ? TICK : SPACE;
    lastMarked = line;
  }
  return bytes;
}
