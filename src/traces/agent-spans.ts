import type { Attributes } from '@opentelemetry/api';
import { AGENT_PREFIX } from '../config/agent-profiles.ts';
import type { Address } from '../core/address.ts';
import { callsOf, textOf, type Reply } from '../core/messages.ts';
import type { AgentState } from '../core/outcome.ts';
import { promptTokens, type Usage } from '../core/usage.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import type { SpanContent } from './content.ts';
import type { OpenSpans, TraceSpan } from './open-spans.ts';

const WAITS: Partial<Record<AgentState, string>> = { queued: 'slot', waiting: 'mail', paused: 'pause' };

const FINISH_REASONS: Record<Reply['stop'], string> = {
  complete: 'stop',
  cut: 'length',
  refused: 'content_filter',
  paused: 'pause',
  interrupted: 'interrupted',
};

/** The providers that have another name in OpenTelemetry's GenAI conventions. */
const PROVIDERS = new Map([
  ['azure', 'azure.ai.openai'],
  ['bedrock', 'aws.bedrock'],
  ['gemini', 'gcp.gemini'],
  ['mistral', 'mistral_ai'],
  ['vertex', 'gcp.vertex_ai'],
  ['xai', 'x_ai'],
]);

interface TracedAgent extends Pick<RecordOf<'agent.spawned'>, 'role' | 'isReviewer' | 'seq'> {
  model: string;
  /** When the agent's next request starts. Needed for a request that no `think` state precedes, such as the one after a summary. */
  askedAt?: number;
  /** The prompt that the next request adds to the transcript. */
  input?: string;
  /** The calls of the last reply that have no result yet. */
  calls: Map<string, { name: string; input: string | undefined }>;
}

/** The spans of agents, and of their requests, tools and waits. */
export class AgentSpans {
  readonly #agents = new Map<Address, TracedAgent>();

  constructor(
    private readonly spans: OpenSpans,
    private readonly content: SpanContent,
    private readonly parentFor: (agent: Address) => TraceSpan['parent'],
  ) {}

  apply(record: Extract<RolloutRecord, { agent: Address }>): void {
    const { spans, content } = this;
    const address = record.agent;
    if (record.type === 'agent.spawned' && record.model !== null) {
      const { role, model, isReviewer, seq } = record;
      this.#agents.set(address, { role, model, isReviewer, seq, calls: new Map() });
    }
    const agent = this.#agents.get(address);
    if (!agent) return;
    switch (record.type) {
      case 'agent.started':
        return void this.#agentSpan(address, agent);
      case 'agent.state':
        return this.#changeState(address, agent, record.state);
      case 'prompt':
        agent.input = content.messages({ role: 'user' }, record.content);
        return;
      case 'reply':
        return this.#reply(agent, record);
      case 'summarised':
        return this.#answer(address, agent, record.usage, { 'myco.request.is_summary': true });
      case 'agent.retry':
        if (!isExternal(agent)) this.#request(address, agent);
        spans.close(address, 'request', content.failure(record.error));
        agent.askedAt = record.time + record.waitMs;
        return spans.add({ name: 'wait retry', parent: this.#agentSpan(address, agent), end: agent.askedAt });
      case 'external.usage':
        return charge(this.#agentSpan(address, agent), record.usage);
      case 'tool.intent':
        return this.#openTool(address, agent, record.callId, record.tool);
      case 'tool.result':
        return this.#closeTool(agent, record);
      case 'agent.restarted':
        return spans.close(address, 'agent', { code: 'Restarted', message: content.text(record.reason) });
      case 'agent.ended': {
        const { outcome } = record;
        const failure = outcome.status === 'done' ? undefined : content.failure(outcome.error);
        return spans.close(address, 'agent', failure, { 'myco.status': outcome.status });
      }
      default:
    }
  }

  #agentSpan(address: Address, { role, model, isReviewer, seq }: TracedAgent): TraceSpan {
    const { spans } = this;
    return (
      spans.get(address, 'agent') ??
      spans.open(address, 'agent', {
        name: `invoke_agent ${role}`,
        parent: this.parentFor(address),
        attributes: {
          'gen_ai.operation.name': 'invoke_agent',
          'gen_ai.agent.name': role,
          'gen_ai.agent.id': `${spans.session}:${seq}`,
          'myco.agent.model': model,
          'myco.agent.is_reviewer': isReviewer,
          'myco.agent.address': this.content.text(address),
        },
      })
    );
  }

  #changeState(address: Address, agent: TracedAgent, state: AgentState): void {
    const { spans } = this;
    spans.close(address, 'wait');
    const [parent, request] = [spans.get(address, 'agent'), spans.get(address, 'request')];
    // A request that got no reply stays open until a later record says why.
    if (request) request.end ??= spans.time;
    if (parent && WAITS[state]) spans.open(address, 'wait', { name: `wait ${WAITS[state]}`, parent });
    if (state !== 'think' || isExternal(agent)) return;
    spans.close(address, 'request', { code: 'Interrupted' });
    agent.askedAt = spans.time;
    this.#request(address, agent);
  }

  #request(address: Address, agent: TracedAgent): TraceSpan {
    const { spans } = this;
    const [parent, start] = [this.#agentSpan(address, agent), agent.askedAt ?? spans.time];
    return spans.get(address, 'request') ?? spans.open(address, 'request', { ...chatWith(agent.model), parent, start });
  }

  #answer(address: Address, agent: TracedAgent, usage: Usage, attributes: Attributes): void {
    // The model may have been changed since the request's span was opened.
    charge(Object.assign(this.#request(address, agent), chatWith(agent.model)), usage);
    this.spans.close(address, 'request', undefined, attributes);
    agent.askedAt = this.spans.time;
  }

  #reply(agent: TracedAgent, reply: RecordOf<'reply'>): void {
    const { content } = this;
    const calls = callsOf(reply);
    for (const { id, name, arguments: input } of calls) agent.calls.set(id, { name, input: content.text(input) });
    agent.model = reply.model;
    const reason = reply.stop === 'complete' && calls.length > 0 ? 'tool_call' : FINISH_REASONS[reply.stop];
    const messages = {
      'gen_ai.input.messages': agent.input,
      'gen_ai.output.messages': content.messages({ role: 'assistant', finish_reason: reason }, reply.parts),
    };
    // An external agent does not report its requests, so its reply goes on the agent's own span.
    if (isExternal(agent)) return void Object.assign(this.#agentSpan(reply.agent, agent).attributes, messages);
    agent.input = undefined;
    this.#answer(reply.agent, agent, reply.usage, { 'gen_ai.response.finish_reasons': [reason], ...messages });
  }

  #openTool(address: Address, agent: TracedAgent, callId: string, tool: string): void {
    this.spans.close(address, `tool ${callId}`, { code: 'Interrupted' });
    this.spans.open(address, `tool ${callId}`, {
      name: `execute_tool ${tool}`,
      parent: this.#agentSpan(address, agent),
      attributes: {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': tool,
        'gen_ai.tool.call.id': callId,
        'gen_ai.tool.call.arguments': agent.calls.get(callId)?.input,
      },
    });
    agent.calls.delete(callId);
  }

  #closeTool(agent: TracedAgent, { agent: address, callId, isError, content }: RecordOf<'tool.result'>): void {
    const neverRun = agent.calls.get(callId);
    // A model can write anything as the name of a tool that does not exist.
    if (neverRun) this.#openTool(address, agent, callId, /^[\w-]{1,64}$/.test(neverRun.name) ? neverRun.name : 'other');
    const failure = isError ? { code: neverRun ? 'NotRun' : 'ToolFailed' } : undefined;
    const result = this.content.text(textOf(content));
    this.spans.close(address, `tool ${callId}`, failure, { 'gen_ai.tool.call.result': result });
  }
}

function isExternal({ model }: TracedAgent): boolean {
  return model.startsWith(AGENT_PREFIX);
}

function chatWith(fullName: string): Pick<TraceSpan, 'name' | 'attributes'> {
  const [provider = '', ...rest] = fullName.split('/');
  const model = rest.join('/');
  return {
    name: `chat ${model}`,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': PROVIDERS.get(provider) ?? provider,
      'gen_ai.request.model': model,
    },
  };
}

/** Counts tokens on one span only, since viewers add them up. The spans above it get a total of the cost. */
function charge(span: TraceSpan, usage: Usage): void {
  const add = ({ attributes }: TraceSpan, name: string, amount: number): void => {
    attributes[name] = Number(attributes[name] ?? 0) + amount;
  };
  add(span, 'gen_ai.usage.input_tokens', promptTokens(usage));
  add(span, 'gen_ai.usage.output_tokens', usage.outputTokens);
  add(span, 'gen_ai.usage.cache_read.input_tokens', usage.cacheReadTokens);
  add(span, 'gen_ai.usage.cache_write.input_tokens', usage.cacheWriteTokens);
  if (usage.costUsd !== null) add(span, 'myco.cost.usd', usage.costUsd);
  for (let above: TraceSpan['parent'] = span; above && 'name' in above; above = above.parent)
    if (usage.costUsd === null) above.attributes['myco.cost.is_partial'] = true;
    else add(above, 'myco.cost.total_usd', usage.costUsd);
}
