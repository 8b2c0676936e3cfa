import { webAddress } from './addresses.ts';
import { browseFailure } from './failures.ts';
import { CUTS, type Page } from './page.ts';

/** For the address and the notices around a part. */
const FRAME_BYTES = 400;
const SMALLEST_PART_BYTES = 400;
const LONGEST_ADDRESS = 2000;

interface Part {
  text: string;
  /** The lines of the list of links, by number. */
  links: Map<number, string>;
  bytes: number;
}

/** One part of a page, which with the addresses of its own links fits the budget. */
export function partOf(page: Page, number: number, budgetBytes: number): string {
  const parts = divide(page, Math.max(budgetBytes - FRAME_BYTES - page.url.length, SMALLEST_PART_BYTES));
  const part = parts[number - 1];
  if (!part) throw browseFailure(`There is no part ${number} of ${page.url}: the last is ${parts.length}.`);
  const links = [...part.links].sort(([a], [b]) => a - b).map(([, line]) => line);
  const onward = number < parts.length ? `Cut here: \`part: ${number + 1}\` reads on.` : 'This is the end.';
  return [
    page.url,
    part.text.trimEnd() || '[The page has no text. If scripts draw it, it needs `scripts: true`.]',
    links.length > 0 && `Links:\n${links.join('\n')}`,
    parts.length > 1 && `[Part ${number} of ${parts.length}. ${onward}]`,
    page.cut && `[${CUTS[page.cut]}]`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function divide(page: Page, budgetBytes: number): Part[] {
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

/** Lines; and of a long one, stretches that end between words where it has any. */
function piecesOf(text: string): string[] {
  return text.match(/[^\n]{0,120}(?:\n|$)|[^\n]{1,120} |[^\n]{1,120}/gu) ?? [];
}

function bytesOf(piece: string, links: [number, string][]): number {
  return links.reduce((sum, [, line]) => sum + Buffer.byteLength(line) + 1, Buffer.byteLength(piece));
}

function linksIn(piece: string, { url, links }: Page): [number, string][] {
  return [...piece.matchAll(/\[([1-9]\d*)\]/g)].flatMap(([, digits]): [number, string][] => {
    const link = links[Number(digits) - 1];
    return link === undefined ? [] : [[Number(digits), `${digits}. ${describe(link, url)}`]];
  });
}

function describe(link: string, pageUrl: string): string {
  const address = link.startsWith('mailto:') ? link : webAddress(link, pageUrl);
  if (address === undefined) return '(not http or https)';
  if (address.length > LONGEST_ADDRESS) return '(too long to show)';
  const [here = ''] = pageUrl.split('#');
  return address.startsWith(`${here}#`) ? address.slice(here.length) : address;
}
