import { nanoid } from 'nanoid';
import { fallBackTo, type MycoError } from '../core/errors.ts';
import type { ReplyDraft } from '../core/messages.ts';
import { complete } from '../models/complete.ts';
import type { ServerReport } from '../models/local/servers.ts';
import { adoptReport, foreseenOverflow, windowProblem } from '../models/local/window.ts';
import type { ModelRequest } from '../models/model.ts';
import type { RateLimitClient } from '../models/rate-limit-client.ts';
import { maxInputTokens, type CountedPrefix } from '../models/worst-case.ts';
import type { AgentContext } from './context.ts';

/** The request for the agent's next turn. */
export function nextRequest({ spec, transcript }: AgentContext): ModelRequest {
  const { address: agent, effort, purpose, prefix } = spec;
  const { system, tools, id: cacheKey } = prefix;
  return { agent, purpose, system, tools, messages: transcript.messages, effort, cacheKey };
}

/** Adopts the context window that a local server reports. Throws an overflow error if the server would truncate the request. */
async function fitToServer(
  { spec: { model }, port }: AgentContext,
  report: ServerReport,
  request: ModelRequest,
  counted: CountedPrefix | undefined,
): Promise<void> {
  adoptReport(model, report);
  const problem = windowProblem(model);
  if (problem) await port.warn(`${problem.message} ${problem.fix}`);
  const overflow = await foreseenOverflow(model, request, counted);
  if (!overflow) return;
  await port.reportRequest({ kind: 'failed', mayHaveCost: false });
  throw overflow;
}

/** Sends one request to the agent's model, within its rate limit and budget. The reply goes into `context.draft` as it arrives. */
export function requestReply(
  context: AgentContext,
  request: ModelRequest,
  counted: CountedPrefix | undefined,
  signal: AbortSignal,
): ReturnType<typeof complete> {
  const { address: agent, model, retryPolicy } = context.spec;
  const inputTokens = maxInputTokens(request, counted);
  const newDraft = (): ReplyDraft =>
    (context.draft = { id: nanoid(8), isCompacting: request.purpose === 'compact', reasoning: '', text: '' });
  let draft = newDraft();
  const rateLimiter: RateLimitClient = {
    async enter(sharedPrefix) {
      const { server, ...limit } = await context.port.admitRequest({ sharedPrefix, inputTokens }, signal);
      if (server) await fitToServer(context, server, request, counted);
      return limit;
    },
    report: (status) => void context.port.reportRequest(status).catch(fallBackTo(undefined)),
    keepsTrying: (givenUp) => context.port.keepsTrying(givenUp, signal),
  };
  const onRetry = (error: MycoError, waitMs: number): void => {
    draft = newDraft();
    context.port.record({ type: 'agent.retry', agent, error: error.toJSON(), waitMs }).catch(fallBackTo(undefined));
  };
  return complete(model, request, {
    ...retryPolicy,
    signal,
    rateLimiter,
    onRetry,
    warn: (message) => void context.port.warn(message).catch(fallBackTo(undefined)),
    onWords(kind, words) {
      draft[kind] += words;
      if (context.isStreaming)
        context.port.pushDraft({ ...draft, reasoning: '', text: '', [kind]: words }).catch(fallBackTo(undefined));
    },
  });
}
