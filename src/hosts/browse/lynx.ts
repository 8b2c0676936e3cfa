/*
 * The lynx backend. lynx only lays out HTML from stdin: if lynx fetched the page itself, it would read an endless response, hide
 * HTTP errors, and accept a dozen other schemes.
 */
import { spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { errnoOf, toolFailure } from '../../core/errors.ts';
import type { PageRequest } from '../protocol.ts';
import { webAddress } from './addresses.ts';
import { download } from './download.ts';
import { notText, tooSlow } from './failures.ts';
import { MAX_DOCUMENT_BYTES, type Page } from './page.ts';

const HEADERS = { 'user-agent': 'myco (Lynx; text only)', accept: 'text/html, text/*;q=0.9, */*;q=0.5' };
const MAX_REDIRECTS = 10;
const MAX_DUMP_BYTES = 128 * 1024 * 1024;
/**
 * lynx's flags. `-dont_wrap_pre` also keeps paragraphs whole. At a greater `-width`, a line can overflow lynx's 1 kB
 * buffer inside a character.
 */
const FLAGS = `-cfg=/dev/null -stdin -dump -force_html -width=240 -nomargins -dont_wrap_pre -hiddenlinks=ignore
  -list_decoded=off -assume_charset=utf-8 -assume_local_charset=utf-8 -display_charset=utf-8`.split(/\s+/);
const REFERENCES = '\nReferences\n\n';
/** lynx resolves a link within the page against its temporary copy of stdin, whose address this matches. */
const OWN_COPY = /^file:[^#]*TMP\.html/;

export async function readWithLynx(request: PageRequest, deadline: AbortSignal): Promise<Page> {
  const options = { maxBytes: MAX_DOCUMENT_BYTES, maxRedirects: MAX_REDIRECTS, headers: HEADERS, isTextOnly: true };
  const page = await download(request.url, { ...options, deadline }).catch((error: unknown) => {
    throw deadline.aborted && error === deadline.reason ? tooSlow(request) : error;
  });
  const { url, status, type, isHtml, text, cut } = page;
  if (status < 300 && text.slice(0, 8192).includes('\0')) throw notText(url, type);
  return { url, status, cut, ...(isHtml ? parseDump(dump(htmlForLynx(text, url))) : { text, links: [] }) };
}

/** Rewrites HTML for lynx: sets the base address, shows the title and any refresh target, and drops the charset, as lynx gets UTF-8. */
function htmlForLynx(html: string, url: string): string {
  const ownBase = /<base\s[^>]*?href\s*=\s*["']?([^"'\s>]+)/i.exec(html)?.[1];
  const base = (ownBase && webAddress(ownBase, url)) ?? url;
  const body = html
    .replace(/<title\b[^>]*>([^<]*)<\/title>/i, '<p>$1</p>')
    // lynx would resolve a link that is only a query against the folder, and not against the page.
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
    throw toolFailure(
      'lynx is not installed on this host. The user can install it (`apt install lynx`, `brew install lynx`). ' +
        'Where Chromium is installed, `scripts: true` or `browse.backend = "chromium"` does without it.',
    );
  if (status === 0) return stdout;
  throw toolFailure(`lynx failed: ${stderr?.trim() || error?.message || 'it crashed'}. Try \`scripts: true\`.`);
}

function parseDump(dumped: string): Pick<Page, 'text' | 'links'> {
  const at = dumped.lastIndexOf(REFERENCES);
  const lines = at === -1 ? [] : dumped.slice(at + REFERENCES.length).split('\n');
  const entries = lines.map((line) => /^ *(\d+)\. ([a-z][\w+.-]*:.*)/i.exec(line));
  // With no numbered links under it, a "References" heading is the page's own, and not lynx's list of links.
  if (!entries[0]) return { text: tidy(dumped), links: [] };
  const links: string[] = [];
  for (const [, number, address = ''] of entries.filter((entry) => entry !== null))
    links[Number(number) - 1] = address.replace(OWN_COPY, '');
  return { text: tidy(dumped.slice(0, at)), links };
}

/** Removes the padding of centred headings and the long rules that lynx draws on a screen made wide for tables. */
function tidy(text: string): string {
  return text
    .replace(/^ {80,}/gm, '')
    .replace(/ {80,}/g, '  ')
    .replace(/_{80,}/g, '---')
    .replace(/^\n+/, '');
}
