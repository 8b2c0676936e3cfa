import { convert } from 'html-to-text';
import { webFetch } from '../core/web-fetch.ts';

const TIMEOUT_MS = 20_000;

const AS_READ = {
  wordwrap: false,
  selectors: [
    ...['nav', 'footer', 'svg', 'img'].map((selector) => ({ selector, format: 'skip' })),
    { selector: 'table', format: 'dataTable' },
  ],
} satisfies Parameters<typeof convert>[1];

/** What is at a URL, with HTML turned into the text that a reader sees. */
export async function download(url: string, mostBytes: number, stop?: AbortSignal): Promise<Buffer> {
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(stop ? [stop] : [])]);
  const response = await webFetch(url, { signal });
  if (!response.ok) throw new Error(`its server answered ${response.status}`);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > mostBytes) throw new Error(`it is over ${mostBytes / 1024 / 1024} MB`);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  return response.headers.get('content-type')?.includes('html')
    ? Buffer.from(convert(bytes.toString(), AS_READ))
    : bytes;
}
