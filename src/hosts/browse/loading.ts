import * as z from 'zod';
import { onAbort } from '../../core/abort.ts';
import { fallBackTo, toolFailure } from '../../core/errors.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import type { PageRequest } from '../protocol.ts';
import type { DevTools } from './devtools.ts';
import { notText, tooSlow, unreachable } from './failures.ts';
import { isTextType, MAX_DOCUMENT_BYTES, type Cut, type Page } from './page.ts';

/** The limit for a page together with its scripts, styles and pictures. */
const MAX_TOTAL_BYTES = 50_000_000;
/** How long to wait after the load event for the network to go quiet. A page that polls never goes quiet. */
const SETTLING_MS = 3000;

const responseSchema = z.object({
  requestId: z.string(),
  loaderId: z.string(),
  frameId: z.string().optional(),
  type: z.string(),
  response: z.object({ url: z.string(), status: z.number(), mimeType: z.string() }),
});
const dataSchema = z.object({ requestId: z.string(), dataLength: z.number() });
const lifecycleSchema = z.object({ loaderId: z.string(), name: z.string() });
const navigationSchema = z.object({ errorText: z.string().optional() });

/** Navigates the tab to a page, and waits until the page has settled, or has hit the limit on size or time. */
export async function load(
  tab: DevTools,
  frameId: string,
  request: PageRequest,
  deadline: AbortSignal,
): Promise<Pick<Page, 'status' | 'cut'>> {
  const progress = new LoadTracker(tab, frameId, deadline);
  await Promise.all([
    tab.send('Page.enable'),
    tab.send('Network.enable'),
    tab.send('Page.setLifecycleEventsEnabled', { enabled: true }),
  ]);
  const navigation = tab.call('Page.navigate', { url: request.url }, navigationSchema);
  const problem = await Promise.race([navigation.then(({ errorText }) => errorText), progress.finished.then(() => '')]);
  const cut = problem ? undefined : await Promise.race([progress.finished, tab.broken]);

  if (problem === 'net::ERR_UNSAFE_REDIRECT')
    throw toolFailure(`Only http and https addresses can be browsed, and ${request.url} redirects to another kind.`);
  if (!progress.document) throw problem ? unreachable(request.url, problem) : tooSlow(request);
  const { url, status, mimeType } = progress.document.response;
  if (status < 400 && !isTextType(mimeType)) throw notText(url, mimeType);
  if (status < 400 && problem) throw unreachable(url, problem);
  // Chromium refuses to stop a tab that is just changing pages. What has loaded is read all the same.
  if (cut) await tab.send('Page.stopLoading').catch(fallBackTo(undefined));
  return { status, cut };
}

/** Tracks the loading of the main frame, including any further page that a script navigates to. */
class LoadTracker {
  document: z.infer<typeof responseSchema> | undefined;
  readonly finished: Promise<Cut | undefined>;
  #end: (cut?: Cut) => void = () => undefined;
  #settling: WakingTimer | undefined;
  #documentBytes = 0;
  #totalBytes = 0;

  constructor(tab: DevTools, frameId: string, deadline: AbortSignal) {
    this.finished = new Promise((resolve) => (this.#end = resolve));
    onAbort(deadline, () => this.#end('time'));
    tab.on('Network.responseReceived', responseSchema, (event) => {
      if (event.type !== 'Document' || event.frameId !== frameId) return;
      this.#settling?.clear();
      this.document = event;
      this.#documentBytes = 0;
    });
    tab.on('Network.dataReceived', dataSchema, ({ requestId, dataLength }) => {
      this.#totalBytes += dataLength;
      if (requestId === this.document?.requestId) this.#documentBytes += dataLength;
      if (this.#documentBytes > MAX_DOCUMENT_BYTES || this.#totalBytes > MAX_TOTAL_BYTES) this.#end('size');
    });
    tab.on('Page.lifecycleEvent', lifecycleSchema, ({ loaderId, name }) => {
      if (loaderId !== this.document?.loaderId) return;
      if (name === 'load') this.#settling = new WakingTimer(SETTLING_MS, () => this.#end());
      if (name === 'networkIdle') this.#end();
    });
    // A dialog blocks the page until it is answered. The answer fails harmlessly if the dialog has already closed.
    tab.on('Page.javascriptDialogOpening', z.unknown(), () => {
      tab.send('Page.handleJavaScriptDialog', { accept: false }).catch(fallBackTo(undefined));
    });
  }
}
