/* The smallest exchange that proves a model can work in myco: it calls a tool, and is sent the result. */
import * as z from 'zod';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import { callsOf, text, textOf, type Effort, type Message, type Reply, type ToolSpec } from '../core/messages.ts';
import { shortened } from '../core/text.ts';
import { addUsage, type Usage } from '../core/usage.ts';
import { complete } from './complete.ts';
import type { Model, ModelRequest } from './model.ts';

const SYSTEM = 'You are checking that your tools work. Use the one that you are asked to, then say what it printed.';
const PROMPT = 'Run this command with the bash tool: cat status.txt';
/** The result that the model gets for its tool call. The command is never run. */
const RESULT = 'ready';

/** A local model has no limit of its own, and a weak one may never stop. */
const LOCAL_OUTPUT_TOKENS = 4096;
const LONGEST_QUOTE = 120;

const argumentsSchema = z.record(z.string(), z.unknown());

/** Sends both requests as a session would, or throws what went wrong. `hasAnswered` is false if the last reply is empty. */
export async function roundTrip(
  model: Model,
  tools: ToolSpec[],
  effort: Effort,
  idleSeconds: number,
): Promise<{ usage: Usage; hasAnswered: boolean }> {
  const rateLimiter = {
    enter: async () => ({ maxOutputTokens: model.maxOutputTokens ?? (model.local && LOCAL_OUTPUT_TOKENS) }),
    report: () => undefined,
    keepsTrying: async () => false,
  };
  const { signal } = new AbortController();
  // One retry, since llama-server closes a connection after a reply, just as the next request reuses it.
  const options = { retries: 1, longestWaitMs: 0, idleSeconds, signal, rateLimiter, onRetry: () => undefined };
  const common = { agent: ROOT, purpose: 'probe', system: SYSTEM, tools, effort, cacheKey: 'probe' } as const;
  const requestOf = (...messages: Message[]): ModelRequest => ({ ...common, messages });

  const prompt: Message = { role: 'user', content: text(PROMPT) };
  const first = await complete(model, requestOf(prompt), options);
  requireCall(model, first.reply);
  const results = callsOf(first.reply).map(({ id }): Message => ({
    role: 'tool',
    callId: id,
    content: text(RESULT),
    isError: false,
  }));
  const withResults = requestOf(prompt, { role: 'assistant', ...first.reply }, ...results);
  const second = await complete(model, withResults, options).catch((thrown: unknown) => {
    const { code, message, hint } = MycoError.from(thrown);
    throw new MycoError(code, `The tool was called, but sending its result failed. ${message}`, { hint });
  });
  requireWhole(model, second.reply);
  const hasAnswered = callsOf(second.reply).length > 0 || textOf(second.reply.parts).trim() !== '';
  return { usage: addUsage(first.usage, second.usage), hasAnswered };
}

function requireWhole({ name }: Model, { stop }: Reply): void {
  if (stop === 'cut') throw new MycoError('ReplyIncomplete', `The reply of ${name} was cut off at its output limit.`);
  if (stop === 'refused')
    throw new MycoError('ModelRefused', `${name} refused to answer.`, { hint: 'Choose another `--model`.' });
}

function requireCall(model: Model, reply: Reply): void {
  requireWhole(model, reply);
  const calls = callsOf(reply);
  if (calls.some((call) => call.name === 'bash' && parseJson(call.arguments, argumentsSchema))) return;
  const written =
    calls.map((call) => `${call.name} ${call.arguments}`).join(' ') || reply.reason || textOf(reply.parts);
  const quote = JSON.stringify(shortened(written.trim(), LONGEST_QUOTE));
  const fault =
    calls.length > 0 || reply.reason ? 'wrote a tool call that cannot be run' : 'answered without calling the tool';
  const ofServer =
    ' Its server must also parse the calls: llama-server needs `--jinja`, and vLLM `--enable-auto-tool-choice` and a `--tool-call-parser`.';
  const hint = `Choose a \`--model\` that is trained to call tools.${model.local ? ofServer : ''}`;
  throw new MycoError('ReplyIncomplete', `${model.name} ${fault}: ${quote}`, { hint });
}
