import * as z from 'zod';
import { onAbort } from '../../core/abort.ts';
import { fallBackTo } from '../../core/errors.ts';
import type { PageRequest } from '../protocol.ts';
import type { DevTools } from './devtools.ts';
import { browseFailure, notText, tooSlow, unreachable } from './failures.ts';
import { isTextType, MAX_DOCUMENT_BYTES, type Cut, type Page } from './page.ts';

/** With its scripts, styles and pictures. */
const MAX_TOTAL_BYTES = 50_000_000;
/** How long a loaded page may keep the network busy, as one that polls does for ever. */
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

/** Takes the tab to a page, and waits until that has settled or met a bound. */
export async function load(
  tab: DevTools,
  frameId: string,
  visit: PageRequest,
  deadline: AbortSignal,
): Promise<Pick<Page, 'status' | 'cut'>> {
  const progress = new Progress(tab, frameId, deadline);
  await Promise.all([
    tab.tell('Page.enable'),
    tab.tell('Network.enable'),
    tab.tell('Page.setLifecycleEventsEnabled', { enabled: true }),
  ]);
  const navigation = tab.ask('Page.navigate', { url: visit.url }, navigationSchema);
  const problem = await Promise.race([navigation.then(({ errorText }) => errorText), progress.over.then(() => '')]);
  const cut = problem ? undefined : await Promise.race([progress.over, tab.broken]);

  if (problem === 'net::ERR_UNSAFE_REDIRECT')
    throw browseFailure(`Only http and https addresses can be browsed, and ${visit.url} redirects to another kind.`);
  if (!progress.document) throw problem ? unreachable(visit.url, problem) : tooSlow(visit);
  const { url, status, mimeType } = progress.document.response;
  if (status < 400 && !isTextType(mimeType)) throw notText(url, mimeType);
  if (status < 400 && problem) throw unreachable(url, problem);
  if (cut) await tab.tell('Page.stopLoading');
  return { status, cut };
}

/** Follows the main frame, through any further page that a script sends it to. */
class Progress {
  document: z.infer<typeof responseSchema> | undefined;
  readonly over: Promise<Cut | undefined>;
  #end: (cut?: Cut) => void = () => undefined;
  #settling: NodeJS.Timeout | undefined;
  #documentBytes = 0;
  #totalBytes = 0;

  constructor(tab: DevTools, frameId: string, deadline: AbortSignal) {
    this.over = new Promise((resolve) => (this.#end = resolve));
    onAbort(deadline, () => this.#end('time'));
    tab.on('Network.responseReceived', responseSchema, (event) => {
      if (event.type !== 'Document' || event.frameId !== frameId) return;
      clearTimeout(this.#settling);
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
      if (name === 'load') this.#settling = setTimeout(() => this.#end(), SETTLING_MS);
      if (name === 'networkIdle') this.#end();
    });
    // A dialog stops the page until it is answered. One that has gone by then needs no answer.
    tab.on('Page.javascriptDialogOpening', z.unknown(), () => {
      tab.tell('Page.handleJavaScriptDialog', { accept: false }).catch(fallBackTo(undefined));
    });
  }
}
