export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

const LINE_BREAK = /\r\n|\r|\n/;

export function encodingOf(bytes: Uint8Array): Encoding {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : 'utf-8';
}

/** The lines of a text file, without a byte order mark or line ends. */
export function decodeLines(bytes: Uint8Array): string[] {
  return new TextDecoder(encodingOf(bytes)).decode(bytes).split(LINE_BREAK);
}

export function isBinary(bytes: Uint8Array): boolean {
  return bytes.subarray(0, 8192).includes(0);
}
