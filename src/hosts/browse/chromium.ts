import * as z from 'zod';
import { asImage } from '../../core/images.ts';
import type { Image } from '../../core/messages.ts';
import type { PageRequest } from '../protocol.ts';
import { nodeSchema, formatOutline, type Elements } from './accessibility.ts';
import { requireWebAddress } from './addresses.ts';
import { openTab } from './chromium-process.ts';
import type { DevTools } from './devtools.ts';
import { tooSlow, unreachable } from './failures.ts';
import { load } from './loading.ts';
import type { Page } from './page.ts';

const frameSchema = z.object({ url: z.string(), unreachableUrl: z.string().optional() });
const frameTreeSchema = z.object({ frameTree: z.object({ frame: frameSchema }) });
const treeSchema = z.object({ nodes: z.array(nodeSchema) });
const numbers = z.array(z.number());
/** A DOM snapshot, as one array for each column. Each string is given as its index in `strings`. */
const documentSchema = z.object({
  nodes: z.object({ backendNodeId: numbers, nodeName: numbers, attributes: z.array(numbers) }),
  layout: z.object({ nodeIndex: numbers, styles: z.array(numbers) }),
});
const snapshotSchema = z.object({ strings: z.array(z.string()), documents: z.tuple([documentSchema], z.unknown()) });

/** Reads a page with Chromium. Redirects and frames need no check: a web page cannot load `file:` or Chromium's own schemes. */
export async function readWithChromium(request: PageRequest, deadline: AbortSignal): Promise<Page> {
  const { tab, frameId } = await openTab(request.confinement !== undefined);
  const { status, cut } = await load(tab, frameId, request, deadline);
  const { frame } = (await tab.call('Page.getFrameTree', {}, frameTreeSchema)).frameTree;
  if (status >= 400 && !frame.url.startsWith('http')) return { url: request.url, status, text: '', links: [] };
  if (cut === 'time' && frame.url === 'about:blank') throw tooSlow(request);
  if (frame.unreachableUrl) throw unreachable(frame.unreachableUrl, 'the page led there, and it gave no answer');
  const url = requireWebAddress(frame.url);
  const { nodes } = await tab.call('Accessibility.getFullAXTree', {}, treeSchema);
  const screenshot = request.screenshot ? await takeScreenshot(tab) : undefined;
  return { url, status, cut, screenshot, ...formatOutline(nodes, await inspectElements(tab)) };
}

async function inspectElements(tab: DevTools): Promise<Elements> {
  const params = { computedStyles: ['display'] };
  const { strings, documents } = await tab.call('DOMSnapshot.captureSnapshot', params, snapshotSchema);
  const [{ nodes, layout }] = documents;
  const idAt = (index: number): number => nodes.backendNodeId[index] ?? -1;
  const inline = layout.nodeIndex.filter((_index, box) => strings[layout.styles[box]?.[0] ?? -1] === 'inline');
  // Collect the address of each frame, which is shown as a link, as in the lynx backend.
  const frames = nodes.nodeName.flatMap((name, index): [number, string][] => {
    if (!/^i?frame$/i.test(strings[name] ?? '')) return [];
    const words = (nodes.attributes[index] ?? []).map((word) => strings[word]);
    const source = words.find((_word, at) => at % 2 === 1 && words[at - 1] === 'src');
    return source ? [[idAt(index), source]] : [];
  });
  return { inline: new Set(inline.map(idAt)), frames: new Map(frames) };
}

async function takeScreenshot(tab: DevTools): Promise<Image | undefined> {
  const { data } = await tab.call('Page.captureScreenshot', { format: 'png' }, z.object({ data: z.string() }));
  return asImage(Buffer.from(data, 'base64'));
}
