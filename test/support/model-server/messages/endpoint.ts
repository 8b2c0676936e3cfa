import type { Endpoint } from '../endpoint.ts';
import { Rejection } from '../rejection.ts';
import { joinText, type Entry, type Transcript } from '../transcript.ts';
import { cacheBlocks } from './cache.ts';
import { checkContent } from './content-rules.ts';
import { errorBody, overflow } from './errors.ts';
import { claudeModel } from './models.ts';
import { parseRequest, turnsOf, type Block, type MessagesRequest } from './request.ts';
import { checkSettings } from './setting-rules.ts';
import { streamMessage } from './stream.ts';
import { ThinkingChain } from './thinking.ts';

export function createMessagesEndpoint(): Endpoint {
  // A turn that this server paused is known by its text so far. Resending it is not a prefill.
  const pausedTurns = new Set<string>();

  return {
    protocol: 'messages',
    errorBody,
    accept(body, headers) {
      const request = parseRequest(body);
      const model = claudeModel(request.model);
      checkSettings(request, model, headers);
      checkContent(request, model);
      const chain = new ThinkingChain(request, model);
      const prefill = prefillOf(request);
      if (prefill !== undefined && !model.allowsPrefill && !pausedTurns.has(prefill)) {
        throw new Rejection('This model does not support assistant message prefill');
      }
      return {
        model: request.model,
        transcript: transcriptOf(request),
        window: model.window,
        overflow,
        cacheBlocks: () => cacheBlocks(request),
        stream(answer) {
          if (answer.stop === 'pause') pausedTurns.add((prefill ?? '') + (answer.text ?? ''));
          return streamMessage(answer, request, model, chain);
        },
      };
    },
  };
}

/** The text of the assistant turn that ends the conversation, if one does. */
function prefillOf(request: MessagesRequest): string | undefined {
  const last = turnsOf(request).at(-1);
  if (last?.role !== 'assistant') return undefined;
  return last.blocks.map((block) => (block.type === 'text' ? block.text : '')).join('');
}

function transcriptOf({ system, tools, messages }: MessagesRequest): Transcript {
  return {
    system: joinText(system),
    tools: tools.map((tool) => tool.name),
    entries: messages.flatMap<Entry>(({ role, content }) =>
      role === 'user' ? content.flatMap(entriesOf) : { kind: 'assistant' },
    ),
  };
}

function entriesOf(block: Block): Entry[] {
  switch (block.type) {
    case 'text':
      return [{ kind: 'text', text: block.text }];
    case 'image':
      return [{ kind: 'image', data: block.source.data }];
    case 'tool_result':
      return [
        { kind: 'result', id: block.tool_use_id, text: joinText(block.content), isError: block.is_error },
        ...block.content.filter((part) => part.type === 'image').flatMap(entriesOf),
      ];
    default:
      return [];
  }
}
