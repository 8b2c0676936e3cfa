import { spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { errnoOf } from '../../core/errors.ts';
import type { PageRequest } from '../protocol.ts';
import { webAddress } from './addresses.ts';
import { download } from './download.ts';
import { browseFailure, notText, tooSlow } from './failures.ts';
import { MAX_DOCUMENT_BYTES, type Page } from './page.ts';

/*
 * lynx only lays the page out, from stdin. Left to fetch it, lynx would read an endless response, say nothing of an HTTP error,
 * and know a dozen other schemes.
 */

const HEADERS = { 'user-agent': 'myco (Lynx; text only)', accept: 'text/html, text/*;q=0.9, */*;q=0.5' };
const MAX_REDIRECTS = 10;
const MAX_DUMP_BYTES = 128 * 1024 * 1024;
/** `-dont_wrap_pre` keeps paragraphs whole too. Any wider, and a line can overflow lynx's 1 kB in the middle of a character. */
const FLAGS = `-cfg=/dev/null -stdin -dump -force_html -width=240 -nomargins -dont_wrap_pre -hiddenlinks=ignore
  -list_decoded=off -assume_charset=utf-8 -assume_local_charset=utf-8 -display_charset=utf-8`.split(/\s+/);
const REFERENCES = '\nReferences\n\n';
/** Where lynx thinks that a link within the page leads: to its own copy of stdin. */
const OWN_COPY = /^file:[^#]*TMP\.html/;

export async function readWithLynx(visit: PageRequest, deadline: AbortSignal): Promise<Page> {
  const options = { maxBytes: MAX_DOCUMENT_BYTES, maxRedirects: MAX_REDIRECTS, headers: HEADERS, isTextOnly: true };
  const page = await download(visit.url, { ...options, deadline }).catch((error: unknown) => {
    throw deadline.aborted && error === deadline.reason ? tooSlow(visit) : error;
  });
  const { url, status, type, isHtml, text, cut } = page;
  if (status < 300 && text.slice(0, 8192).includes('\0')) throw notText(url, type);
  return { url, status, cut, ...(isHtml ? parseDump(dump(prepare(text, url))) : { text, links: [] }) };
}

/** Tells lynx where the page is from, shows its title and where it refreshes to, and drops its charset, as it is UTF-8 by now. */
function prepare(html: string, url: string): string {
  const ownBase = /<base\s[^>]*?href\s*=\s*["']?([^"'\s>]+)/i.exec(html)?.[1];
  const base = (ownBase && webAddress(ownBase, url)) ?? url;
  const body = html
    .replace(/<title\b[^>]*>([^<]*)<\/title>/i, '<p>$1</p>')
    // lynx would take a link that is only a query to be the folder's, and not the page's.
    .replace(/<a\s[^>]*?href\s*=\s*["']?(?=\?)/gi, (start) => start + new URL(base).pathname)
    .replace(/<(?:meta|base|link|\?xml)\s(?:"[^"]*"|[^">])*>/gi, (tag) => {
      const target = /http-equiv\s*=\s*["']?refresh/i.test(tag) && /url\s*=\s*['"]?([^"'>]+)/i.exec(tag)?.[1];
      return target ? `<p><a href="${target}">The page redirects here.</a></p>` : '';
    });
  return `<base href="${base.replaceAll('&', '&amp;')}">${body}`;
}

function dump(html: string): string {
  const env = { PATH: process.env.PATH, HOME: tmpdir(), TMPDIR: tmpdir(), LC_ALL: 'C' };
  const options = { input: html, env, encoding: 'utf8', maxBuffer: MAX_DUMP_BYTES } as const;
  const { error, status, stdout, stderr } = spawnSync('lynx', FLAGS, options);
  if (errnoOf(error) === 'ENOENT')
    throw browseFailure(
      'lynx is not installed on this host. The user can install it (`apt install lynx`, `brew install lynx`). ' +
        'Where Chromium is installed, `scripts: true` or `browse.backend = "chromium"` does without it.',
    );
  if (status === 0) return stdout;
  throw browseFailure(`lynx failed: ${stderr?.trim() || error?.message || 'it crashed'}. Try \`scripts: true\`.`);
}

function parseDump(dumped: string): Pick<Page, 'text' | 'links'> {
  const at = dumped.lastIndexOf(REFERENCES);
  const lines =
    at === -1
      ? []
      : dumped
          .slice(at + REFERENCES.length)
          .trimEnd()
          .split('\n');
  const entries = lines.map((line) => /^ *(\d+)\. ([a-z][\w+.-]*:.*)/i.exec(line));
  // A page with no links may end in a section of the same name.
  if (!entries[0]) return { text: tidy(dumped), links: [] };
  const links: string[] = [];
  for (const [, number, address = ''] of entries.filter((entry) => entry !== null))
    links[Number(number) - 1] = address.replace(OWN_COPY, '');
  return { text: tidy(dumped.slice(0, at)), links };
}

/** The screen is wide so that tables fit, but lynx centres headings and draws rules across all of it. */
function tidy(text: string): string {
  return text
    .replace(/^ {80,}/gm, '')
    .replace(/ {80,}/g, '  ')
    .replace(/_{80,}/g, '---')
    .replace(/^\n+/, '');
}
