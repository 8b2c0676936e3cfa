import { nanoid } from 'nanoid';
import { fallBackTo, type MycoError } from '../core/errors.ts';
import type { ReplyDraft } from '../core/messages.ts';
import { complete } from '../models/complete.ts';
import type { ModelRequest } from '../models/model.ts';
import type { RateLimitClient } from '../models/rate-limit-client.ts';
import { mostInputTokens, type Counted } from '../models/worst-case.ts';
import type { AgentContext } from './context.ts';

/** The request for the agent's next turn. */
export function nextRequest({ spec, transcript }: AgentContext): ModelRequest {
  const { address: agent, effort, purpose, prefix } = spec;
  const { system, tools, id: cacheKey } = prefix;
  return { agent, purpose, system, tools, messages: transcript.messages, effort, cacheKey };
}

/** One request to the agent's model, in its turn and within its budget. Its words go into `self.draft` as they come. */
export function requestReply(
  self: AgentContext,
  request: ModelRequest,
  counted: Counted | undefined,
  signal: AbortSignal,
): ReturnType<typeof complete> {
  const { address: agent, model, patience } = self.spec;
  const inputTokens = mostInputTokens(request, counted);
  const blank = (): ReplyDraft =>
    (self.draft = { id: nanoid(8), isCompacting: request.purpose === 'compact', reasoning: '', text: '' });
  let draft = blank();
  const traffic: RateLimitClient = {
    enter: (sharedPrefix) => self.port.admitRequest({ sharedPrefix, inputTokens }, signal),
    tell: (news) => void self.port.tellOfRequest(news).catch(fallBackTo(undefined)),
  };
  const onRetry = (error: MycoError, waitMs: number): void => {
    draft = blank();
    self.note({ type: 'agent.retry', agent, error: error.toJSON(), waitMs });
  };
  return complete(model, request, {
    ...patience,
    signal,
    traffic,
    onRetry,
    onWords: (kind, words) => void (draft[kind] += words),
  });
}
