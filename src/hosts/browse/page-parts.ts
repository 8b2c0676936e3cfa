/* Splits a page into parts that fit a tool's output, each with the addresses of its own links. */
import { startOf } from '../../core/cuts.ts';
import { toolFailure } from '../../core/errors.ts';
import { paragraphs } from '../../core/text.ts';
import { webAddress } from './addresses.ts';
import { CUT_NOTICES, type Page } from './page.ts';

/** Room that is reserved for the notices around a part. */
const NOTICE_BYTES = 400;
const SMALLEST_PART_BYTES = 400;
const LONGEST_PIECE = 120;
const LONGEST_ADDRESS = 2000;

interface Part {
  text: string;
  /** The lines of the list of links, by number. */
  links: Map<number, string>;
  bytes: number;
}

/** Formats part `number` (from 1) of a page. The text and its list of links together fit the budget. */
export function formatPagePart(page: Page, number: number, budgetBytes: number): string {
  const parts = splitIntoParts(page, Math.max(budgetBytes - NOTICE_BYTES - page.url.length, SMALLEST_PART_BYTES));
  const part = parts[number - 1];
  if (!part) throw toolFailure(`There is no part ${number} of ${page.url}: the last is ${parts.length}.`);
  const links = [...part.links].sort(([a], [b]) => a - b).map(([, line]) => line);
  const continuation = number < parts.length ? `Cut here: \`part: ${number + 1}\` reads on.` : 'This is the end.';
  return paragraphs(
    page.url,
    part.text.trimEnd() || '[The page has no text. If scripts draw it, it needs `scripts: true`.]',
    links.length > 0 && `Links:\n${links.join('\n')}`,
    parts.length > 1 && `[Part ${number} of ${parts.length}. ${continuation}]`,
    page.cut && `[${CUT_NOTICES[page.cut]}]`,
  );
}

function splitIntoParts(page: Page, budgetBytes: number): Part[] {
  let part: Part = { text: '', links: new Map(), bytes: 0 };
  const parts = [part];
  for (const piece of piecesOf(page.text)) {
    const links = linksIn(piece, page);
    const added = links.filter(([number]) => !part.links.has(number));
    if (part.bytes > 0 && part.bytes + bytesOf(piece, added) > budgetBytes) {
      parts.push((part = { text: piece, links: new Map(links), bytes: bytesOf(piece, links) }));
      continue;
    }
    part.text += piece;
    part.bytes += bytesOf(piece, added);
    for (const [number, line] of added) part.links.set(number, line);
  }
  return parts;
}

/** Splits text into lines, and a long line into pieces that end at a space where possible. */
function piecesOf(text: string): string[] {
  const pieces: string[] = [];
  for (let at = 0; at < text.length;) {
    const ahead = startOf(text.slice(at, at + 2 * LONGEST_PIECE), LONGEST_PIECE);
    const isLast = at + ahead.length === text.length;
    const end = ahead.indexOf('\n') + 1 || (!isLast && ahead.lastIndexOf(' ') + 1) || ahead.length;
    pieces.push(ahead.slice(0, end));
    at += end;
  }
  return pieces;
}

function bytesOf(piece: string, links: [number, string][]): number {
  return links.reduce((sum, [, line]) => sum + Buffer.byteLength(line) + 1, Buffer.byteLength(piece));
}

function linksIn(piece: string, { url, links }: Page): [number, string][] {
  return [...piece.matchAll(/\[([1-9]\d*)\]/g)].flatMap(([, digits]): [number, string][] => {
    const link = links[Number(digits) - 1];
    return link === undefined ? [] : [[Number(digits), `${digits}. ${describeLink(link, url)}`]];
  });
}

function describeLink(link: string, pageUrl: string): string {
  const address = link.startsWith('mailto:') ? link : webAddress(link, pageUrl);
  if (address === undefined) return '(not http or https)';
  if (address.length > LONGEST_ADDRESS) return '(too long to show)';
  const [here = ''] = pageUrl.split('#');
  return address.startsWith(`${here}#`) ? address.slice(here.length) : address;
}
