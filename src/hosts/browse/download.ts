/* Downloads and decodes a web page, for the lynx backend of the `browse` tool and for `@URL` attachments. */
import { isUtf8 } from 'node:buffer';
import { normalizeEncoding } from '@exodus/bytes/encoding.js';
import { ConnectionError } from '../../core/connection-error.ts';
import { decodeText } from '../../core/encoding.ts';
import { isBug, messageOf, rootCause } from '../../core/errors.ts';
import { requireWebAddress } from './addresses.ts';
import { notText, unreachable } from './failures.ts';
import { isTextType, type Cut } from './page.ts';

const REDIRECTS = [301, 302, 303, 307, 308];
const CHARSET_IN_HEADER = /charset\s*=\s*["']?([\w:.-]+)/i;
const CHARSET_IN_MARKUP = /(?:<meta\b[^>]*charset|^<\?xml[^>]*encoding)\s*=\s*["']?([\w:.-]+)/i;

interface DownloadOptions {
  maxBytes: number;
  maxRedirects: number;
  /** Cuts the body short. If none of the body has arrived by then, the download throws the signal's reason. */
  deadline: AbortSignal;
  headers?: Record<string, string>;
  /** Refuses a binary content type without reading the body. */
  isTextOnly?: boolean;
}

interface Download {
  /** The address after redirects. */
  url: string;
  status: number;
  /** The content type, without parameters. */
  type: string;
  isHtml: boolean;
  bytes: Buffer;
  text: string;
  cut?: Cut;
}

export async function download(address: string, options: DownloadOptions): Promise<Download> {
  const [url, response] = await followRedirects(address, options);
  const contentType = response.headers.get('content-type') ?? '';
  const type = contentType.replace(/;.*/, '').trim().toLowerCase();
  // Servers give this type to any file that they do not know, text included.
  const isUntyped = type === '' || type === 'application/octet-stream';
  if (options.isTextOnly && response.ok && !isUntyped && !isTextType(type)) throw notText(url, type);
  const { bytes, cut } = await readBody(response, options);
  const isHtml = isUntyped ? /^\s*<(!doctype )?html/i.test(bytes.toString('utf8', 0, 100)) : type.includes('html');
  const markup = isHtml || type.endsWith('xml') ? bytes.toString('latin1', 0, 4096) : '';
  // A page that declares no encoding and is not UTF-8 is read as Windows-1252, which is what browsers do.
  // A cut may fall inside a character, so the end of a cut page is not tested for UTF-8.
  const tested = cut ? bytes.subarray(0, bytes.findLastIndex(startsCharacter)) : bytes;
  const text = decodeText(bytes, declaredCharset(contentType, markup) ?? (isUtf8(tested) ? 'utf-8' : 'windows-1252'));
  return { url, status: response.status, type, isHtml, bytes, text, cut };
}

/** The first usable encoding that a page declares, in its `Content-Type` header or at the start of its markup. */
function declaredCharset(contentType: string, markup: string): string | undefined {
  const labels = [CHARSET_IN_HEADER.exec(contentType)?.[1], CHARSET_IN_MARKUP.exec(markup)?.[1]];
  // The standard maps a few old labels to `replacement`, which would discard the whole page.
  return labels.find((label) => label && (normalizeEncoding(label) ?? 'replacement') !== 'replacement');
}

function startsCharacter(utf8Byte: number): boolean {
  return (utf8Byte & 0xc0) !== 0x80;
}

async function followRedirects(address: string, options: DownloadOptions): Promise<[url: string, Response]> {
  const { maxRedirects, deadline, headers } = options;
  // Loaded late, since the host program seldom needs undici.
  const { webFetch } = await import('../../core/web-fetch.ts');
  let url = address;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    const response = await webFetch(url, { headers, redirect: 'manual', signal: deadline }).catch((error: unknown) => {
      deadline.throwIfAborted();
      throw error instanceof ConnectionError ? unreachable(url, error.reason, error.advice.fix) : error;
    });
    const location = response.headers.get('location');
    if (!REDIRECTS.includes(response.status) || location === null) return [url, response];
    await response.body?.cancel();
    // Headers are read as Latin-1, but servers write `Location` in UTF-8.
    url = requireWebAddress(Buffer.from(location, 'latin1').toString(), url);
  }
  throw unreachable(address, `it redirects more than ${maxRedirects} times`);
}

async function readBody(response: Response, options: DownloadOptions): Promise<Pick<Download, 'bytes' | 'cut'>> {
  const { maxBytes, deadline } = options;
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) return { bytes: Buffer.concat(chunks, maxBytes), cut: 'size' };
    }
    return { bytes: Buffer.concat(chunks) };
  } catch (error) {
    if (isBug(error)) throw error;
    if (!deadline.aborted) throw unreachable(response.url, messageOf(rootCause(error)).trim());
    if (size === 0) throw deadline.reason;
    return { bytes: Buffer.concat(chunks), cut: 'time' };
  }
}
