import { isNotBug, orElse } from '../../core/errors.ts';

const BYTE_ORDER_MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };
const IN_HEADER = /charset\s*=\s*["']?([\w:.-]+)/i;
const IN_MARKUP = /(?:<meta\b[^>]*charset|^<\?xml[^>]*encoding)\s*=\s*["']?([\w:.-]+)/i;

/** Decodes by the first of: a byte order mark, the header, the markup, and a guess. */
export function decode(bytes: Buffer, contentType: string, isMarkup: boolean): string {
  const start = bytes.toString('hex', 0, 3);
  const declared = [
    Object.entries(BYTE_ORDER_MARKS).find(([mark]) => start.startsWith(mark))?.[1],
    IN_HEADER.exec(contentType)?.[1],
    isMarkup && IN_MARKUP.exec(bytes.toString('latin1', 0, 4096))?.[1],
  ];
  const known = declared.find((label) => label && orElse(false, () => Boolean(new TextDecoder(label)), isNotBug));
  // As a stream, since a cut may have fallen inside a character.
  const decodeAs = (label: string, fatal = false): string =>
    new TextDecoder(label, { fatal }).decode(bytes, { stream: true });
  return known
    ? decodeAs(known)
    : (orElse(undefined, () => decodeAs('utf-8', true), isNotBug) ?? decodeAs('windows-1252'));
}
