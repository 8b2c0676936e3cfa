import type { Endpoint } from '../endpoint.ts';
import { errorBody } from '../openai/errors.ts';
import { openAiModel } from '../openai/models.ts';
import { checkEffort, checkFunction } from '../openai/rules.ts';
import { Rejection } from '../rejection.ts';
import { joinText, type Entry, type Transcript } from '../transcript.ts';
import { cacheBlocks, checkBreakpoints } from './cache.ts';
import { overflow } from './errors.ts';
import { checkReasoning } from './reasoning.ts';
import { isFromModel, parseRequest, type InputPart, type Item, type ResponsesRequest } from './request.ts';
import { streamResponse } from './stream.ts';

export const responsesEndpoint: Endpoint = {
  protocol: 'responses',
  errorBody,
  accept(body) {
    const request = parseRequest(body);
    const model = openAiModel(request.model);
    checkEffort(request.reasoning?.effort, model);
    request.tools.forEach(checkFunction);
    checkReasoning(request, model);
    checkCallPairing(request.input);
    checkBreakpoints(request, model);
    return {
      model: request.model,
      transcript: transcriptOf(request),
      window: model.window,
      overflow: (tokens, window) => overflow(model, tokens, window),
      cacheBlocks: () => cacheBlocks(request, model),
      stream: (answer) => streamResponse(answer, request, model),
    };
  },
};

function checkCallPairing(input: Item[]): void {
  const open = new Set<string>();
  for (const item of input) {
    if (item.type === 'function_call') open.add(item.call_id);
    if (item.type === 'function_call_output' && !open.delete(item.call_id)) {
      throw new Rejection(`No tool call found for function call output with call_id ${item.call_id}.`);
    }
  }
  const [unanswered] = open;
  if (unanswered) throw new Rejection(`No tool output found for function call ${unanswered}.`);
}

function transcriptOf({ instructions, tools, input }: ResponsesRequest): Transcript {
  const systemParts = input.flatMap((item) =>
    item.type === 'message' && (item.role === 'system' || item.role === 'developer') ? item.content : [],
  );
  return {
    system: joinText(instructions ? [{ text: instructions }, ...systemParts] : systemParts),
    tools: tools.map((tool) => tool.name),
    entries: input.flatMap(entriesOf),
  };
}

function entriesOf(item: Item): Entry[] {
  if (isFromModel(item)) return [{ kind: 'assistant' }];
  if (item.type === 'function_call_output') {
    const images = item.output.filter((part) => part.type === 'input_image').map(entryOf);
    return [{ kind: 'result', id: item.call_id, text: joinText(item.output), isError: false }, ...images];
  }
  return item.type === 'message' && item.role === 'user' ? item.content.map(entryOf) : [];
}

function entryOf(part: InputPart): Entry {
  return part.type === 'input_text' ? { kind: 'text', text: part.text } : { kind: 'image', data: part.image_url };
}
