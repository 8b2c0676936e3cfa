import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

type Pairs = { key: string; value: object }[];
interface SentSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  attributes: Pairs;
}

/** A collector on the loopback address. It takes requests while its `status` is 200. */
export async function startCollector() {
  const requests: { url?: string; headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer((request, response) => {
    const answer = (body: Buffer) => {
      if (collector.status === 200) requests.push({ url: request.url, headers: request.headers, body: String(body) });
      response.writeHead(collector.status).end();
    };
    buffer(request).then(answer, () => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_BSP_SCHEDULE_DELAY: '20',
    OTEL_BSP_EXPORT_TIMEOUT: '60000',
  };
  const spans = () =>
    requests
      .flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans as SentSpan[])
      .map((span) => ({
        ...span,
        attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
      }));
  /** Each span as the names of those above it and its own, and its error. */
  const paths = () => {
    const all = spans();
    const pathOf = (span: (typeof all)[number]): string => {
      const parent = all.find(({ spanId }) => spanId === span.parentSpanId);
      return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
    };
    return all.map((span) => [pathOf(span), span.attributes['error.type']].filter(Boolean).join(' ! '));
  };
  const collector = { status: 200, requests, env, spans, paths };
  return collector;
}
