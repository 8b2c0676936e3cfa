import { text as readAll } from 'node:stream/consumers';
import { withTimeLimit } from '../../core/abort.ts';
import { ConnectionError } from '../../core/connection-error.ts';
import { asCallError, toolFailure } from '../../core/errors.ts';
import { text, type Content } from '../../core/messages.ts';
import { readable } from '../program/output.ts';
import { pageRequestSchema, type PageRequest } from '../protocol.ts';
import { requireWebAddress } from './addresses.ts';
import { readWithChromium } from './chromium.ts';
import { badStatus } from './failures.ts';
import { readWithLynx } from './lynx.ts';
import { formatPagePart } from './page-parts.ts';

/** The share of the timeout that is for loading. The rest is for turning what has arrived into text. */
const LOADING_SHARE = 0.7;

/** The `browse` mode of the host program: reads one request on stdin, and prints the page. The parent ends any leftover browser. */
export async function runBrowseMode(): Promise<void> {
  const request = pageRequestSchema.parse(JSON.parse(await readAll(process.stdin)));
  const answer = await readPage(request).catch((error: unknown) =>
    error instanceof ConnectionError ? toolFailure(`${error.message}.`) : asCallError(error),
  );
  process.stdout.write(JSON.stringify(answer), () => process.exit(0));
}

async function readPage(request: PageRequest): Promise<Content> {
  const loadingMs = request.timeoutSeconds * 1000 * LOADING_SHARE - performance.now();
  const read = request.backend === 'lynx' ? readWithLynx : readWithChromium;
  const raw = await withTimeLimit(loadingMs, (deadline) =>
    read({ ...request, url: requireWebAddress(request.url) }, deadline),
  );
  // A page must not be able to drive the terminal of whoever reads the transcript.
  const page = { ...raw, text: readable(Buffer.from(raw.text)) };
  if (page.status >= 400) throw badStatus(page.url, page.status, page.text);
  const part = text(formatPagePart(page, request.part, request.outputBytes));
  return page.screenshot ? [...part, page.screenshot] : part;
}
