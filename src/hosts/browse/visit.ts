import { text as readAll } from 'node:stream/consumers';
import { ConnectionError } from '../../core/connection-error.ts';
import { asCallError } from '../../core/errors.ts';
import { text, type Content } from '../../core/messages.ts';
import { readable } from '../program/output.ts';
import { pageRequestSchema, type PageRequest } from '../protocol.ts';
import { requireWebAddress } from './addresses.ts';
import { readWithChromium } from './chromium.ts';
import { badStatus, browseFailure } from './failures.ts';
import { readWithLynx } from './lynx.ts';
import { partOf } from './parts.ts';

/** The rest of the time is for turning what has come into text. */
const LOADING_SHARE = 0.7;

/** The `browse` mode of the host program. Whoever started it ends what it leaves running. */
export async function visitOnce(): Promise<void> {
  const visit = pageRequestSchema.parse(JSON.parse(await readAll(process.stdin)));
  const verdict = await contentOf(visit).catch((error: unknown) =>
    error instanceof ConnectionError ? browseFailure(`${error.message}.`) : asCallError(error),
  );
  process.stdout.write(JSON.stringify(verdict), () => process.exit(0));
}

async function contentOf(visit: PageRequest): Promise<Content> {
  const loadingMs = visit.timeoutSeconds * 1000 * LOADING_SHARE - performance.now();
  const deadline = AbortSignal.timeout(Math.max(Math.round(loadingMs), 0));
  const read = visit.backend === 'lynx' ? readWithLynx : readWithChromium;
  const raw = await read({ ...visit, url: requireWebAddress(visit.url) }, deadline);
  // A page must not be able to drive the terminal of whoever reads the transcript.
  const page = { ...raw, text: readable(Buffer.from(raw.text)) };
  if (page.status >= 400) throw badStatus(page.url, page.status, page.text);
  return [...text(partOf(page, visit.part, visit.outputBytes)), ...(page.screenshot ? [page.screenshot] : [])];
}
