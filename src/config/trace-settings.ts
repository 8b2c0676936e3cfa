/* Reads OpenTelemetry's standard variables. Its SDK reads only `process.env`, which need not be a session's environment. */
import { unescape } from 'node:querystring';
import type { Warn } from '../core/errors.ts';

export const TRACE_HEADER_VARIABLES = ['OTEL_EXPORTER_OTLP_HEADERS', 'OTEL_EXPORTER_OTLP_TRACES_HEADERS'];

const PROTOCOLS = ['http/protobuf', 'http/json'] as const;
const SAMPLERS = ['always_on', 'always_off', 'traceidratio'];
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Headers that only say where spans belong. Their values, such as a project's name, also occur as ordinary text. */
const ROUTING_HEADER = /(dataset|project|org|tenant|stream|workspace)[-_]?(id|name)?$|^user-agent$/;

export interface TraceSettings {
  url: string;
  protocol: (typeof PROTOCOLS)[number];
  headers: Record<string, string>;
  /** The credentials in the headers, in each form that a program might print. */
  secrets: string[];
  /** The limit on one request, the time for which spans gather before it, and the limit on the last flush. */
  timeoutMs: number;
  batchMs: number;
  flushMs: number;
  resource: Record<string, string>;
  /** The share of traces that is exported, and whether the sampling decision in `traceparent` overrides that share. */
  sampler: { ratio: number; followsParent: boolean };
  traceparent: string | undefined;
  capturesContent: boolean;
}

/** Undefined if no traces are to be exported. A mistake in the variables is a warning, and stops no run. */
export function readTraceSettings(env: NodeJS.ProcessEnv, warn: Warn): TraceSettings | undefined {
  const read = (name: string): string | undefined => env[name]?.trim() || undefined;
  const choice = (name: string): string | undefined => read(name)?.toLowerCase();
  const otlp = (key: string): string =>
    read(`OTEL_EXPORTER_OTLP_TRACES_${key}`) ? `OTEL_EXPORTER_OTLP_TRACES_${key}` : `OTEL_EXPORTER_OTLP_${key}`;
  const refuse = (name: string, problem: string): undefined => {
    warn(`No traces are exported: $${name} ${problem}`);
  };
  const number = (name: string, fallback: number, most = LONGEST_TIMER_MS): number => {
    const value = Number(read(name) ?? fallback);
    if (value >= 0 && value <= most) return value;
    warn(`$${name} is not a number from 0 to ${most}, so ${fallback} is used.`);
    return fallback;
  };

  const endpoint = read(otlp('ENDPOINT'));
  const exporters = (choice('OTEL_TRACES_EXPORTER') ?? 'otlp').split(',').map((name) => name.trim());
  if (!endpoint || choice('OTEL_SDK_DISABLED') === 'true' || exporters.includes('none')) return undefined;
  if (!exporters.includes('otlp')) return refuse('OTEL_TRACES_EXPORTER', 'does not name otlp, the only one in myco.');
  const protocol = PROTOCOLS.find((name) => name === (choice(otlp('PROTOCOL')) ?? 'http/protobuf'));
  if (!protocol)
    return refuse(otlp('PROTOCOL'), 'must be http/protobuf or http/json, usually on port 4318. myco has no grpc.');
  const url = URL.parse(endpoint);
  if (!url || !/^https?:$/.test(url.protocol)) return refuse(otlp('ENDPOINT'), 'is not an http or https URL.');
  if (url.username || url.password)
    return refuse(otlp('ENDPOINT'), 'has credentials, which belong in $OTEL_EXPORTER_OTLP_HEADERS.');
  if (!read('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT')) url.pathname = `${url.pathname.replace(/\/$/, '')}/v1/traces`;

  const headers = TRACE_HEADER_VARIABLES.flatMap((name) => pairsIn(read(name))).map(
    ([name, value]) => [name.toLowerCase(), value] as const,
  );
  if (headers.some(([name, value]) => !/^[\w.-]+$/.test(name) || /[^ -~]/.test(unescape(value))))
    return refuse(otlp('HEADERS'), 'has a character that no header may have.');
  const credentials = headers.flatMap(([name, value]) => (ROUTING_HEADER.test(name) ? [] : [value, unescape(value)]));

  const sampler = choice('OTEL_TRACES_SAMPLER') ?? 'parentbased_always_on';
  const rule = sampler.replace(/^parentbased_/, '');
  if (!SAMPLERS.includes(rule)) warn('$OTEL_TRACES_SAMPLER names no sampler that myco has, so the default is used.');
  const ratio = rule === 'traceidratio' ? number('OTEL_TRACES_SAMPLER_ARG', 1, 1) : Number(rule !== 'always_off');
  const resource = decoded(pairsIn(read('OTEL_RESOURCE_ATTRIBUTES')));
  const capture = choice('OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT') ?? '';
  return {
    url: url.href,
    protocol,
    headers: decoded(headers),
    // A token may be printed without the scheme before it, such as `Bearer`.
    secrets: [...new Set(credentials.flatMap((value) => [value, value.slice(value.indexOf(' ') + 1)]))],
    timeoutMs: number(otlp('TIMEOUT'), 10_000) || LONGEST_TIMER_MS,
    batchMs: number('OTEL_BSP_SCHEDULE_DELAY', 1000),
    flushMs: number('OTEL_BSP_EXPORT_TIMEOUT', 1000),
    resource: { ...resource, 'service.name': read('OTEL_SERVICE_NAME') ?? resource['service.name'] ?? 'myco' },
    sampler: { ratio, followsParent: !SAMPLERS.includes(sampler) },
    traceparent: read('TRACEPARENT'),
    capturesContent: ['true', 'span_only', 'span_and_event'].includes(capture),
  };
}

type Pair = readonly [name: string, value: string];

/** Splits `a=1,b=2`. A value may have `=` in it, as Base64 does. */
function pairsIn(list = ''): Pair[] {
  return list.split(',').flatMap((pair): Pair[] => {
    const [name = '', ...value] = pair.split('=');
    return name.trim() && value.length > 0 ? [[name.trim(), value.join('=').trim()]] : [];
  });
}

function decoded(pairs: Pair[]): Record<string, string> {
  return Object.fromEntries(pairs.map(([name, value]) => [name, unescape(value)]));
}
