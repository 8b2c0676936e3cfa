import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace, TraceFlags, type SpanContext } from '@opentelemetry/api';
import { millisToHrTime } from '@opentelemetry/core';
import { createOtlpNetworkExportDelegate, ExporterMetrics, OTLPExporterBase } from '@opentelemetry/otlp-exporter-base';
import {
  JsonTraceSerializer,
  ProtobufTraceSerializer,
  TraceExporterMetricsHelper,
} from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes, type Resource } from '@opentelemetry/resources';
import {
  ParentBasedSampler,
  SamplingDecision,
  TraceIdRatioBasedSampler,
  type ReadableSpan,
  type Sampler,
} from '@opentelemetry/sdk-trace';
import type { TraceSettings } from '../config/trace-settings.ts';
import { messageOf } from '../core/errors.ts';
import { webFetch } from '../core/web-fetch.ts';
import type { TraceSpan, SpanIds } from './open-spans.ts';

const ENCODINGS = {
  'http/protobuf': { serializer: ProtobufTraceSerializer, type: 'application/x-protobuf' },
  'http/json': { serializer: JsonTraceSerializer, type: 'application/json' },
};
const SCOPE = { name: 'myco' };
/** The HTTP statuses with which a collector rejects the spans themselves, so that sending them again is useless. */
const REFUSALS = [400, 413];

class RefusedSpans extends Error {}

/** Sends spans with OpenTelemetry's exporter. Registers nothing, so a program's own OpenTelemetry is left as it is. */
export class Collector {
  readonly #exporter: OTLPExporterBase<ReadableSpan[]>;
  readonly #resource: Resource;
  readonly #sampler: Sampler;

  constructor(
    private readonly settings: TraceSettings,
    private readonly session: string,
    private readonly outer: SpanContext | undefined,
    private readonly abandoned: AbortSignal,
  ) {
    const { url, protocol, timeoutMs, resource, sampler } = settings;
    const root = new TraceIdRatioBasedSampler(sampler.ratio);
    this.#sampler = sampler.followsParent ? new ParentBasedSampler({ root }) : root;
    this.#resource = resourceFromAttributes(resource);
    const noMetrics = new ExporterMetrics<ReadableSpan[]>({
      componentType: 'otlp_http_span_exporter',
      metricsHelper: TraceExporterMetricsHelper,
      url,
      meterProvider: undefined,
      responseAttributesFromError: () => ({}),
    });
    // The exporter's own transport ignores proxies, and its retries cannot be stopped, so they would delay the exit.
    const transport = { send: (body: Uint8Array) => this.#post(body), shutdown: () => undefined };
    const options = { timeoutMillis: timeoutMs, concurrencyLimit: Infinity, compression: 'none' } as const;
    const { serializer } = ENCODINGS[protocol];
    this.#exporter = new OTLPExporterBase(createOtlpNetworkExportDelegate(options, serializer, noMetrics, transport));
  }

  isSampled({ traceId, name }: TraceSpan): boolean {
    const context = this.outer ? trace.setSpanContext(ROOT_CONTEXT, this.outer) : ROOT_CONTEXT;
    const { decision } = this.#sampler.shouldSample(context, traceId, name, SpanKind.INTERNAL, {}, []);
    return decision === SamplingDecision.RECORD_AND_SAMPLED;
  }

  /** Resolves with the problem, if the spans have not been taken. */
  send(spans: TraceSpan[]): Promise<{ reason: string; mayPass: boolean } | undefined> {
    const readable = spans.map((span) => this.#readable(span));
    return new Promise((resolve) =>
      this.#exporter.export(readable, ({ error }) =>
        resolve(error && { reason: messageOf(error), mayPass: !(error instanceof RefusedSpans) }),
      ),
    );
  }

  async #post(body: Uint8Array): Promise<{ status: 'success' }> {
    const { url, protocol, headers, timeoutMs } = this.settings;
    const request: RequestInit = {
      method: 'POST',
      headers: { ...headers, 'content-type': ENCODINGS[protocol].type },
      body: body as Uint8Array<ArrayBuffer>,
      // A redirect would take the headers to another server.
      redirect: 'manual',
      signal: AbortSignal.any([this.abandoned, AbortSignal.timeout(timeoutMs)]),
    };
    const response = await webFetch(url, request, 0, this.abandoned);
    await response.body?.cancel();
    if (response.ok) return { status: 'success' };
    const reason = `it answered ${response.status}`;
    throw REFUSALS.includes(response.status) ? new RefusedSpans(reason) : new Error(reason);
  }

  #readable({ name, parent, start, end = start, failure, attributes, ...ids }: TraceSpan): ReadableSpan {
    const all = { ...attributes, 'gen_ai.conversation.id': this.session, 'error.type': failure?.code };
    return {
      name,
      kind: attributes['gen_ai.operation.name'] === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL,
      spanContext: () => contextOf(ids),
      parentSpanContext: parent && { ...contextOf(parent), isRemote: parent.spanId === this.outer?.spanId },
      startTime: millisToHrTime(start),
      endTime: millisToHrTime(end),
      duration: millisToHrTime(end - start),
      status: failure ? { code: SpanStatusCode.ERROR, message: failure.message } : { code: SpanStatusCode.UNSET },
      attributes: Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)),
      links: [],
      events: [],
      ended: true,
      resource: this.#resource,
      instrumentationScope: SCOPE,
      droppedAttributesCount: 0,
      droppedEventsCount: 0,
      droppedLinksCount: 0,
    };
  }
}

function contextOf({ traceId, spanId }: SpanIds): SpanContext {
  return { traceId, spanId, traceFlags: TraceFlags.SAMPLED };
}
