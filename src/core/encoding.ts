import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding.js';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** Turns bytes into text as the WHATWG Encoding Standard does: a byte order mark wins over `label`, and is dropped. */
export function decodeText(bytes: Uint8Array, label = 'utf-8'): string {
  return legacyHookDecode(bytes, label);
}

/** The lines of a text file, without line ends. */
export function decodeLines(bytes: Uint8Array): string[] {
  return decodeText(bytes).split(/\r\n|\r|\n/);
}

/** The encoding in which `decodeLines` reads a file, for code that writes into the file's bytes. */
export function encodingOf(bytes: Uint8Array): Encoding {
  return getBOMEncoding(bytes) ?? 'utf-8';
}

export function isBinary(bytes: Uint8Array): boolean {
  return bytes.subarray(0, 8192).includes(0);
}
