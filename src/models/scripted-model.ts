/* The `script/FILE` model, which plays back prepared replies and calls no provider. */
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { decodeText } from '../core/encoding.ts';
import { describeIssues, MycoError } from '../core/errors.ts';
import type { ReplyPart } from '../core/messages.ts';
import { ANYWHERE, readRequiredFile, UnreadableFile } from '../core/project-file.ts';
import { NO_USAGE } from '../core/usage.ts';
import type { Completion, ModelRequest } from './model.ts';

const MAX_SCRIPT_BYTES = 64 * 1024 * 1024;

const scriptSchema = z.record(
  z.string().startsWith('/'),
  z.array(
    z.strictObject({
      text: z.string().optional(),
      calls: z.array(z.strictObject({ name: z.string(), input: z.unknown() })).default([]),
      delay_ms: z.number().nonnegative().default(0),
    }),
  ),
);

/** Reads a script: a JSON file that maps each agent's address to that agent's replies, in order. */
export function readModelScript(file: string, root: string): z.infer<typeof scriptSchema> {
  try {
    const bytes = readRequiredFile(file, { root, maxBytes: MAX_SCRIPT_BYTES });
    return scriptSchema.parse(JSON.parse(decodeText(bytes)));
  } catch (error) {
    if (!(error instanceof UnreadableFile || error instanceof SyntaxError || error instanceof z.ZodError)) throw error;
    const reason = error instanceof z.ZodError ? describeIssues(error) : error.message;
    const hint =
      'A script looks like {"/": [{"text": "Hello", "calls": [{"name": "bash", "input": {"command": "ls"}}]}]}.';
    throw new MycoError('ConfigInvalid', `The script ${file} cannot be used: ${reason}`, { hint });
  }
}

export async function scriptedReply(file: string, request: ModelRequest, signal: AbortSignal): Promise<Completion> {
  if (request.purpose === 'compact')
    throw new MycoError('RequestRejected', 'A script cannot write a summary.', { hint: 'Use a real model.' });
  const turn = request.messages.filter((message) => message.role === 'assistant').length;
  // `resolveModel` has already checked where the path leads, so any location is accepted here.
  const reply = readModelScript(file, ANYWHERE)[request.agent]?.[turn];
  if (!reply) {
    const message = `The script has no reply number ${turn + 1} for ${request.agent}.`;
    throw new MycoError('RequestRejected', message, { hint: `Add one to ${file}.` });
  }
  await sleep(reply.delay_ms, undefined, { signal });
  const parts: ReplyPart[] = reply.calls.map(({ name, input }) => ({
    type: 'call',
    id: '',
    name,
    arguments: JSON.stringify(input ?? {}),
  }));
  if (reply.text) parts.unshift({ type: 'text', text: reply.text });
  return { parts, stop: 'complete', tokens: NO_USAGE };
}
