import { expect, test } from 'vitest';
import { readTraceSettings } from '../../src/config/trace-settings.ts';

const OTLP = 'OTEL_EXPORTER_OTLP';

function read(env: object) {
  const warnings: string[] = [];
  const all = { [`${OTLP}_ENDPOINT`]: 'http://127.0.0.1:4318/otlp/', ...env };
  return { settings: readTraceSettings(all, (warning) => warnings.push(warning)), warnings };
}

test.for<[object, RegExp]>([
  [{ [`${OTLP}_ENDPOINT`]: ' ' }, /^$/],
  [{ OTEL_SDK_DISABLED: 'TRUE' }, /^$/],
  [{ OTEL_TRACES_EXPORTER: 'none' }, /^$/],
  [{ OTEL_TRACES_EXPORTER: 'zipkin' }, /does not name otlp/],
  [{ [`${OTLP}_PROTOCOL`]: 'grpc' }, /OTLP_PROTOCOL .* no grpc/],
  [{ [`${OTLP}_ENDPOINT`]: 'localhost:4318' }, /not an http/],
  [{ [`${OTLP}_ENDPOINT`]: 'http://me:hush@127.0.0.1' }, /has credentials/],
  [{ [`${OTLP}_HEADERS`]: 'key=hush%0A' }, /no header may have/],
])('%j exports nothing', ([env, warning]) => {
  const { settings, warnings } = read(env);
  expect(settings).toBeUndefined();
  expect(warnings.join()).toMatch(warning);
  expect(warnings.join()).not.toContain('hush');
});

test.for<[object, object]>([
  [{}, { url: 'http://127.0.0.1:4318/otlp/v1/traces', capturesContent: false, flushMs: 1000 }],
  [{ [`${OTLP}_TRACES_ENDPOINT`]: 'http://127.0.0.1/in' }, { url: 'http://127.0.0.1/in' }],
  [{ [`${OTLP}_PROTOCOL`]: 'grpc', [`${OTLP}_TRACES_PROTOCOL`]: 'http/json' }, { protocol: 'http/json' }],
  [{ [`${OTLP}_TIMEOUT`]: '250' }, { timeoutMs: 250 }],
  [{ [`${OTLP}_TIMEOUT`]: '5s' }, { timeoutMs: 10_000 }],
  [{ OTEL_RESOURCE_ATTRIBUTES: 'service.name=a, team=b%2Cc' }, { resource: { 'service.name': 'a', team: 'b,c' } }],
  [{ OTEL_TRACES_SAMPLER: 'always_off' }, { sampler: { ratio: 0, followsParent: false } }],
  [
    { OTEL_TRACES_SAMPLER: 'parentbased_traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.25' },
    { sampler: { ratio: 0.25, followsParent: true } },
  ],
  [
    { [`${OTLP}_HEADERS`]: 'X-Scope-OrgID=shop', [`${OTLP}_TRACES_HEADERS`]: 'Authorization=Basic eA==' },
    { headers: { 'x-scope-orgid': 'shop', authorization: 'Basic eA==' }, secrets: ['Basic eA==', 'eA=='] },
  ],
])('%j is read', ([env, settings]) => expect(read(env).settings).toMatchObject(settings));
