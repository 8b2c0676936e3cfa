import type { Endpoint } from '../endpoint.ts';
import { openAiModel } from '../openai/models.ts';
import { checkEffort, checkFunction } from '../openai/rules.ts';
import { Rejection } from '../rejection.ts';
import { joinText, type Entry, type Transcript } from '../transcript.ts';
import { overflow } from './errors.ts';
import { parseRequest, type ChatRequest, type Message } from './request.ts';
import { streamCompletion } from './stream.ts';
import { VENDOR_RULES, vendorErrorBody, vendorOf } from './vendors.ts';

export const chatEndpoint: Endpoint = {
  protocol: 'chat',
  errorBody: (rejection, model) => vendorErrorBody(rejection, vendorOf(model)),
  accept(body) {
    const request = parseRequest(body);
    const model = openAiModel(request.model);
    checkEffort(request.reasoning_effort, model);
    for (const tool of request.tools) checkFunction(tool.function);
    checkCallPairing(request.messages);
    const vendor = vendorOf(request.model);
    if (vendor) VENDOR_RULES[vendor](request, body);
    return {
      model: request.model,
      transcript: transcriptOf(request),
      window: model.window,
      overflow,
      cacheBlocks: () => [{ content: body, isWritten: false, isRead: false }],
      stream: (answer) => streamCompletion(answer, request, model),
    };
  },
};

function checkCallPairing(messages: Message[]): void {
  let open: string[] = [];
  for (const message of messages) {
    if (message.role !== 'tool') {
      if (open.length > 0) break;
      open = message.role === 'assistant' ? (message.tool_calls ?? []).map((call) => call.id) : [];
      if (new Set(open).size < open.length) throw new Rejection("The ids of 'tool_calls' must be unique.");
    } else if (open.includes(message.tool_call_id)) {
      open = open.filter((id) => id !== message.tool_call_id);
    } else {
      throw new Rejection(
        `Messages with role 'tool' must be a response to preceding 'tool_calls': ${message.tool_call_id}`,
      );
    }
  }
  if (open.length > 0) {
    throw new Rejection(`An assistant message with 'tool_calls' must be followed by tool messages: ${open.join(', ')}`);
  }
}

function transcriptOf({ tools, messages }: ChatRequest): Transcript {
  return {
    system: joinText(
      messages.flatMap(({ role, content }) => (role === 'system' || role === 'developer' ? content : [])),
    ),
    tools: tools.map((tool) => tool.function.name),
    entries: messages.flatMap(entriesOf),
  };
}

function entriesOf(message: Message): Entry[] {
  switch (message.role) {
    case 'assistant':
      return [{ kind: 'assistant' }];
    case 'tool':
      return [{ kind: 'result', id: message.tool_call_id, text: joinText(message.content), isError: false }];
    case 'user':
      return message.content.map((part) =>
        part.type === 'text' ? { kind: 'text', text: part.text } : { kind: 'image', data: part.image_url.url },
      );
    default:
      return [];
  }
}
