import { trace } from '@opentelemetry/api';
import { expect, test } from 'vitest';
import { readTraceSettings } from '../../src/config/trace-settings.ts';
import { Collector } from '../../src/traces/collector.ts';
import { startCollector } from '../support/collector.ts';

const span = {
  traceId: '1f'.repeat(16),
  spanId: '2'.repeat(16),
  parent: undefined,
  name: 'a',
  start: 1,
  attributes: {},
};

function collectorFor(env: object, traceFlags?: number) {
  const settings = readTraceSettings({ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1', ...env }, () => undefined)!;
  const outer = traceFlags === undefined ? undefined : { ...span, traceFlags, isRemote: true };
  return new Collector(settings, 's', outer, new AbortController().signal);
}

test.for<[string, number | undefined, boolean]>([
  ['', undefined, true],
  ['', 0, false],
  ['always_on', 0, true],
  ['always_off', 1, false],
  ['parentbased_always_off', 1, true],
])('the sampler "%s", below a span with the flags %s', ([sampler, flags, isSampled]) =>
  expect(collectorFor({ OTEL_TRACES_SAMPLER: sampler }, flags).isSampled(span)).toBe(isSampled),
);

test('only spans that are refused for good are given up, and nothing global is registered', async () => {
  const server = await startCollector();
  const collector = collectorFor(server.env);
  const mayPass = [];
  for (const status of [200, 503, 401, 400]) {
    server.status = status;
    mayPass.push((await collector.send([span]))?.mayPass);
  }
  expect(mayPass).toEqual([undefined, true, true, false]);
  expect(trace.getTracer('a program').startSpan('its own').isRecording()).toBe(false);
  expect(Object.getOwnPropertySymbols(globalThis).map(String).join()).not.toContain('opentelemetry');
});
