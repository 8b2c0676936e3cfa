import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { imageMeta } from 'image-meta';
import type { Image } from '../../core/messages.ts';
import { refusal } from './text-edits.ts';

const LONGEST_LINE = 2000;
/** Within what every provider takes. An image that is refused would stay in the transcript and fail every request. */
const MAX_IMAGE_BYTES = 3_750_000;
const MAX_IMAGE_SIDE = 2000;

const IMAGE_SIGNATURES: [Image['mediaType'], RegExp][] = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
];

export function isBinary(bytes: Buffer): boolean {
  return bytes.subarray(0, 8192).includes(0);
}

export function asImage(bytes: Buffer): Image | undefined {
  const start = bytes.subarray(0, 12).toString('hex');
  const [mediaType] = IMAGE_SIGNATURES.find(([, signature]) => signature.test(start)) ?? [];
  if (!mediaType) return undefined;
  if (bytes.length > MAX_IMAGE_BYTES || longerSide(bytes) > MAX_IMAGE_SIDE) {
    throw refusal(`The image is over 3.75 MB or ${MAX_IMAGE_SIDE} pixels a side. View a smaller copy.`);
  }
  return { type: 'image', mediaType, base64: bytes.toString('base64') };
}

function longerSide(bytes: Buffer): number {
  try {
    const { width, height } = imageMeta(bytes);
    return Math.max(width, height);
  } catch {
    throw refusal('The image is damaged.');
  }
}

export function linesOf(bytes: Buffer): string[] {
  const lines = new TextDecoder().decode(bytes).split(/\r?\n/);
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** Lines `first` to `last`, from 1, or as many of them as fit. */
export function numbered(lines: string[], first: number, last: number, budgetBytes: number): string {
  const shown = lines.slice(first - 1, last).map((line, index) => {
    const rest = line.length - LONGEST_LINE;
    const clipped = rest > 0 ? `${line.slice(0, LONGEST_LINE)} [${rest} more characters]` : line;
    return `${String(first + index).padStart(6)}\t${clipped}`;
  });
  const notice = (kept: number): string => `[Cut after line ${first + kept - 1} of ${lines.length}. Use view_range.]`;
  return withinBudget(shown, budgetBytes, notice);
}

/** Two levels of a folder, without looking inside hidden folders or dependencies. */
export function listing(folder: string, budgetBytes: number): string {
  const entries = (prefix: string, depth: number): string[] =>
    readdirSync(join(folder, prefix), { withFileTypes: true }).flatMap((entry) => {
      if (!entry.isDirectory()) return [prefix + entry.name];
      const path = `${prefix}${entry.name}/`;
      const closed = depth === 1 || entry.name.startsWith('.') || entry.name === 'node_modules';
      return [path, ...(closed ? [] : entries(path, depth - 1))];
    });
  const paths = entries('', 2).sort();
  return withinBudget(paths, budgetBytes, (kept) => `[${paths.length - kept} more entries.]`) || 'The folder is empty.';
}

function withinBudget(lines: string[], budgetBytes: number, notice: (kept: number) => string): string {
  let bytes = 0;
  const kept = lines.findIndex((line, index) => (bytes += Buffer.byteLength(line) + 1) > budgetBytes && index > 0);
  return (kept === -1 ? lines : [...lines.slice(0, kept), notice(kept)]).join('\n');
}
