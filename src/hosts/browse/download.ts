/* Downloads and decodes a web page, for the lynx backend of the `browse` tool and for `@URL` attachments. */
import { ConnectionError } from '../../core/connection-error.ts';
import { isBug, messageOf, rootCause } from '../../core/errors.ts';
import { requireWebAddress } from './addresses.ts';
import { decode } from './charset.ts';
import { notText, unreachable } from './failures.ts';
import { isTextType, type Cut } from './page.ts';

const REDIRECTS = [301, 302, 303, 307, 308];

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
  const { url, response } = await followRedirects(address, options);
  const contentType = response.headers.get('content-type') ?? '';
  const type = contentType.replace(/;.*/, '').trim().toLowerCase();
  // Servers give this type to any file that they do not know, text included.
  const isUntyped = type === '' || type === 'application/octet-stream';
  if (options.isTextOnly && response.ok && !isUntyped && !isTextType(type)) throw notText(url, type);
  const { bytes, cut } = await readBody(response, options);
  const isHtml = isUntyped ? /^\s*<(!doctype )?html/i.test(bytes.toString('utf8', 0, 100)) : type.includes('html');
  const text = decode(bytes, contentType, isHtml || type.endsWith('xml'));
  return { url, status: response.status, type, isHtml, bytes, text, cut };
}

async function followRedirects(
  address: string,
  { maxRedirects, deadline, headers }: DownloadOptions,
): Promise<{ url: string; response: Response }> {
  // Loaded late, since the host program seldom needs undici.
  const { webFetch } = await import('../../core/web-fetch.ts');
  let url = address;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    const response = await webFetch(url, { headers, redirect: 'manual', signal: deadline }).catch((error: unknown) => {
      deadline.throwIfAborted();
      throw error instanceof ConnectionError ? unreachable(url, error.reason, error.advice.fix) : error;
    });
    const location = response.headers.get('location');
    if (!REDIRECTS.includes(response.status) || location === null) return { url, response };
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
