import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/* A model server that checks nothing. The tests' strict one would take a good part of the cores that are being measured. */

/** A message, a part of one or a tool, in either protocol. */
export interface Item {
  type?: string;
  name?: string;
  role?: string;
  text?: string;
  content?: string | Item[];
  output?: string | Item[];
  input?: string | object;
  arguments?: string;
  tools?: Item[];
  defer_loading?: boolean;
  cache_control?: object;
  prompt_cache_breakpoint?: object;
}

export interface Body {
  model: string;
  tools?: Item[];
  /** Anthropic's Messages. */
  system?: Item[];
  messages?: Item[];
  /** OpenAI's Responses. */
  instructions?: string;
  input?: Item[];
  prompt_cache_key?: string;
}

export interface Asked {
  body: Body;
  bytes: number;
  /** Only myco says. */
  agent: string;
  /** Claude Code and Codex ask a model to name each session. */
  isForTitle: boolean;
  /** The last `#WORD NUMBER` in the prompts. */
  work: string;
  number: number;
  /** The results of the tool calls so far. */
  results: string[];
  /** The namespace of each tool, by name. */
  tools: Map<string, string | undefined>;
}

export interface Call {
  name: string;
  /** A string is for a tool that takes free text. */
  input: object | string;
}

export interface Answer {
  /** With none, the model says that it is done. */
  calls?: Call[];
  delayMs?: number;
  /** Called as the reply starts. */
  onStart?: () => void;
}

export type Script = (asked: Asked) => Answer;

type Event = { type: string } & Record<string, unknown>;

let lastId = 0;

export async function withModel<Result>(script: Script, work: (url: string) => Promise<Result>): Promise<Result> {
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    const answer = async (): Promise<unknown> => {
      const protocol = /\/(messages|responses)(\?|$)/.exec(request.url ?? '')?.[1];
      if (!protocol) return response.writeHead(404).end();
      const asked = read(await text(request), String(request.headers['x-myco-agent'] ?? ''));
      const reply = script(asked);
      if (reply.delayMs) await sleep(reply.delayMs);
      reply.onStart?.();
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      const frames = (protocol === 'messages' ? asMessages(reply) : asResponses(reply, asked)).map(
        (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
      );
      return response.end(frames.join(''));
    };
    answer().catch((error: Error) => response.destroy(error));
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }), 'listening');
  return work(`http://127.0.0.1:${(server.address() as AddressInfo).port}`).finally(() =>
    server.close().closeAllConnections(),
  );
}

export function partsOf(item: Item): Item[] {
  return typeof item.content === 'string' ? [{ text: item.content }] : (item.content ?? [item]);
}

function read(json: string, agent: string): Asked {
  const body = JSON.parse(json) as Body;
  const items = body.messages ?? body.input ?? [];
  const parts = items.filter(({ role }) => role !== 'assistant').flatMap(partsOf);
  const [, work = '', number] =
    [
      ...parts
        .map((part) => part.text ?? '')
        .join('\n')
        .matchAll(/#(fan|child|task|text) (\d+)/g),
    ].at(-1) ?? [];
  const results = parts.filter(({ type }) => type === 'tool_result' || type?.endsWith('_call_output'));
  const declared = [...(body.tools ?? []), ...items.flatMap((item) => item.tools ?? [])];
  return {
    body,
    bytes: Buffer.byteLength(json),
    agent,
    isForTitle: /You are naming a coding session|generate a very short title/.test(json),
    work,
    number: Number(number),
    results: results.map(({ content, output }) => JSON.stringify(content ?? output)),
    tools: new Map(
      declared.flatMap((tool) => (tool.tools ?? [tool]).map(({ name = '' }) => [name, tool.tools && tool.name])),
    ),
  };
}

function asMessages({ calls = [] }: Answer): Event[] {
  const said = { start: { type: 'text', text: '' }, delta: { type: 'text_delta', text: 'Done.' } };
  const called = calls.map(({ name, input }) => ({
    start: { type: 'tool_use', id: `call_${++lastId}`, name, input: {} },
    delta: { type: 'input_json_delta', partial_json: JSON.stringify(input) },
  }));
  return [
    {
      type: 'message_start',
      message: {
        id: `msg_${++lastId}`,
        type: 'message',
        role: 'assistant',
        model: 'scripted',
        content: [],
        usage: { input_tokens: 10, output_tokens: 1 },
      },
    },
    ...(called.length > 0 ? called : [said]).flatMap(({ start, delta }, index) => [
      { type: 'content_block_start', index, content_block: start },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ]),
    {
      type: 'message_delta',
      delta: { stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn' },
      usage: { output_tokens: 5 },
    },
    { type: 'message_stop' },
  ];
}

function asResponses({ calls = [] }: Answer, { tools }: Asked): Event[] {
  const said = {
    type: 'message',
    role: 'assistant',
    content: [{ type: 'output_text', text: 'Done.', annotations: [] }],
  };
  const called = calls.map(({ name, input }) => ({
    call_id: `call_${++lastId}`,
    name,
    namespace: tools.get(name),
    ...(typeof input === 'string'
      ? { type: 'custom_tool_call', input }
      : { type: 'function_call', arguments: JSON.stringify(input) }),
  }));
  const output = (called.length > 0 ? called : [said]).map((item) => ({
    id: `item_${++lastId}`,
    status: 'completed',
    ...item,
  }));
  const response = { id: `resp_${++lastId}`, output, usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 } };
  return [
    { type: 'response.created', response: { id: response.id, output: [] } },
    ...output.map((item, index) => ({ type: 'response.output_item.done', output_index: index, item })),
    { type: 'response.completed', response: { ...response, status: 'completed' } },
  ];
}
