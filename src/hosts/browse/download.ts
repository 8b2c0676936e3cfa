import { ConnectionError } from '../../core/connection-error.ts';
import { isBug, messageOf, rootCause } from '../../core/errors.ts';
import type { PageRequest } from '../protocol.ts';
import { requireWebAddress } from './addresses.ts';
import { tooSlow, unreachable } from './failures.ts';
import { MAX_DOCUMENT_BYTES, type Cut } from './page.ts';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = { 'user-agent': 'myco (Lynx; text only)', accept: 'text/html, text/*;q=0.9, */*;q=0.5' };

interface Body {
  bytes: Buffer;
  cut?: Cut;
}

/** The answer at the end of any redirects, each of which must stay on the web. */
export async function request(visit: PageRequest, deadline: AbortSignal): Promise<{ url: string; response: Response }> {
  // Loaded late, since the host program seldom needs it.
  const { webFetch } = await import('../../core/web-fetch.ts');
  let { url } = visit;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await webFetch(url, { headers: HEADERS, redirect: 'manual', signal: deadline }).catch(
      (error: unknown) => {
        if (deadline.aborted) throw tooSlow(visit);
        throw error instanceof ConnectionError ? unreachable(url, error.reason, error.advice.fix) : error;
      },
    );
    const location = response.headers.get('location');
    if (!REDIRECTS.includes(response.status) || location === null) return { url, response };
    await response.body?.cancel();
    // A header is read as Latin-1, and servers write this one in UTF-8.
    url = requireWebAddress(Buffer.from(location, 'latin1').toString(), url);
  }
  throw unreachable(visit.url, `it redirects more than ${MAX_REDIRECTS} times`);
}

/** As much as comes within the bounds of size and time. */
export async function bodyOf(response: Response, visit: PageRequest, deadline: AbortSignal): Promise<Body> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_DOCUMENT_BYTES) return { bytes: Buffer.concat(chunks, MAX_DOCUMENT_BYTES), cut: 'size' };
    }
    return { bytes: Buffer.concat(chunks) };
  } catch (error) {
    if (isBug(error)) throw error;
    if (!deadline.aborted) throw unreachable(response.url, messageOf(rootCause(error)).trim());
    if (size === 0) throw tooSlow(visit);
    return { bytes: Buffer.concat(chunks), cut: 'time' };
  }
}
