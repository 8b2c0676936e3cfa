import { ROOT, type Address } from '../core/address.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import { AgentSpans } from './agent-spans.ts';
import type { SpanContent } from './content.ts';
import { OpenSpans, type TraceSpan, type SpanIds } from './open-spans.ts';
import { TaskSpans } from './task-spans.ts';

/** Turns a session's records into spans, with no I/O and no clock. */
export class SpanFold {
  readonly #spans: OpenSpans;
  readonly #agents: AgentSpans;
  readonly #tasks: TaskSpans;
  /** The kind of session. A chat has no span for the whole run: each turn of its root is a separate trace. */
  #kind: 'plan' | 'draft' | 'prompt' | 'chat' = 'chat';
  #title: string | undefined;
  /** The first span of the run, or of a chat's turn. The spans after a resume go below it, and so stay in the same trace. */
  #first: SpanIds | undefined;
  /**
   * Whether a fleet's records are being copied into this session. Until the fleet ends, a resume only means that the user
   * has attached again, and the first resume after that is the landing. Neither means that a process was killed.
   */
  #copying: 'under way' | 'over' | undefined;
  #inheritedRecords = 0;

  constructor(
    private readonly content: SpanContent,
    { outer, isCopied }: { outer?: SpanIds; isCopied?: boolean },
  ) {
    this.#copying = isCopied ? 'under way' : undefined;
    this.#spans = new OpenSpans(outer);
    this.#agents = new AgentSpans(this.#spans, content, (agent) => this.#parentFor(agent));
    this.#tasks = new TaskSpans(this.#spans, content);
  }

  /** Takes the next record, and returns the spans that it ends. */
  apply(record: RolloutRecord): TraceSpan[] {
    const spans = this.#spans;
    // This comes before the clock moves, so that what a kill left open ends at the last record of its process.
    if (record.type === 'session.resumed' && !this.#copying) spans.closeAll({ code: 'Killed' });
    spans.moveTo(record);
    this.#applyToSession(record);
    // A fleet's records may still be copied in after a pause has ended the run's span, so open it again.
    if (record.origin) this.#openRun();
    this.#tasks.apply(record);
    if ('agent' in record) this.#agents.apply(record);
    const top = spans.get(ROOT, this.#kind === 'chat' ? 'agent' : 'run');
    this.#first ??= top && { traceId: top.traceId, spanId: top.spanId };
    if (this.#kind === 'chat' && record.type === 'agent.ended' && record.agent === ROOT) this.#first = undefined;

    const ended = spans.takeEnded();
    if (record.seq > this.#inheritedRecords) return ended;
    // The records that a fork inherits give no spans, since they are already in the original session's trace.
    if (record.seq === this.#inheritedRecords) spans.closeAll(undefined);
    this.#first = undefined;
    spans.takeEnded();
    return [];
  }

  #applyToSession(record: RolloutRecord): void {
    const spans = this.#spans;
    switch (record.type) {
      case 'session':
        spans.session = record.id;
        this.#kind = kindOf(record);
        this.#title = this.content.text(record.title);
        this.#inheritedRecords = record.forkOf?.seq ?? 0;
        return this.#openRun();
      case 'session.resumed':
        if (this.#copying === 'over') this.#copying = undefined;
        return this.#openRun();
      case 'fleet.ended':
        this.#copying = 'over';
        return;
      case 'session.ended': {
        const { status, landed, error } = record;
        Object.assign(spans.get(ROOT, 'run')?.attributes ?? {}, { 'myco.status': status, 'myco.landed': landed });
        return spans.closeAll(status === 'done' ? undefined : (this.content.failure(error) ?? { code: '_OTHER' }));
      }
      case 'approval.requested': {
        const opening = { name: 'wait approval', parent: spans.holderOf(record.agent) };
        if (record.waits) spans.open(record.agent, `approval ${record.id}`, opening);
        return;
      }
      case 'approval.decided':
        return spans.close(record.agent, `approval ${record.id}`, undefined, {
          'myco.approval.allowed': record.allowed,
          'myco.approval.by': record.by,
        });
      case 'outage.began': {
        const attributes = { 'myco.outage.cause': record.error.code };
        const opening = { name: 'wait outage', parent: spans.holderOf(ROOT), attributes };
        if (!spans.get(ROOT, `outage ${record.subject}`)) spans.open(ROOT, `outage ${record.subject}`, opening);
        return;
      }
      case 'outage.ended':
        return spans.close(ROOT, `outage ${record.subject}`);
      default:
    }
  }

  #openRun(): void {
    if (this.#kind === 'chat' || this.#spans.get(ROOT, 'run')) return;
    this.#spans.open(ROOT, 'run', {
      name: `invoke_workflow ${this.#kind}`,
      parent: this.#first,
      attributes: {
        'gen_ai.operation.name': 'invoke_workflow',
        'gen_ai.agent.name': this.#kind,
        'myco.title': this.#title,
      },
    });
  }

  #parentFor(agent: Address): TraceSpan['parent'] {
    return this.#spans.holderOf(agent) ?? this.#first;
  }
}

function kindOf({ plan, draft, title }: RecordOf<'session'>): 'plan' | 'draft' | 'prompt' | 'chat' {
  if (draft) return 'draft';
  if (plan !== undefined) return 'plan';
  return title ? 'prompt' : 'chat';
}
