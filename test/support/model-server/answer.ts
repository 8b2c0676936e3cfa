import { randomBytes } from 'node:crypto';
import { tokensIn } from './transcript.ts';
import type { Protocol, Quirk, Reply, Usage } from './types.ts';

/** A scripted reply with its defaults filled in. */
export interface Answer extends Pick<Reply, 'thinking' | 'redactedThinking' | 'text' | 'stop' | 'hasStaleSignature'> {
  calls: Call[];
  usage: Required<Usage>;
  reportsUsage: boolean;
  quirks: ReadonlySet<Quirk>;
}

export interface Call {
  id: string;
  name: string;
  namespace?: string;
  json: string;
  isLast: boolean;
}

const MESSAGES_ONLY_STOPS: Reply['stop'][] = ['pause', 'window', 'schema'];

export function completeReply(reply: Reply, protocol: Protocol, prompt: Omit<Usage, 'output'>): Answer {
  const { thinking, redactedThinking, text, stop, hasStaleSignature } = reply;
  if (protocol !== 'messages' && MESSAGES_ONLY_STOPS.includes(stop)) {
    throw new Error(`The script asks for the stop reason '${stop}', which ${protocol} does not have`);
  }
  const calls = (reply.calls ?? []).map((call, index, all): Call => {
    const json = call.rawArguments ?? JSON.stringify(call.input ?? {});
    const isLast = index === all.length - 1;
    return {
      id: call.id ?? newId(protocol === 'messages' ? 'toolu' : 'call'),
      name: call.name,
      namespace: call.namespace,
      json: isLast && stop === 'length' ? firstHalf(json) : json,
      isLast,
    };
  });
  const output = [thinking, text, ...calls.map((call) => call.name + call.json)].join('');
  const usage = reply.usage ?? { ...prompt, output: Math.max(1, tokensIn(Buffer.byteLength(output))) };
  return {
    thinking,
    redactedThinking,
    text,
    stop,
    hasStaleSignature,
    calls,
    usage: { ...usage, cacheRead: usage.cacheRead ?? 0, cacheWrite: usage.cacheWrite ?? 0 },
    reportsUsage: reply.usage !== null,
    quirks: new Set(reply.quirks),
  };
}

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(12).toString('hex')}`;
}

/** A signature or a ciphertext, as this answer gives it. */
export function asIssued(signature: string, { hasStaleSignature }: Answer): string {
  return hasStaleSignature ? `${signature}0` : signature;
}

function firstHalf(text: string): string {
  const characters = Array.from(text);
  return characters.slice(0, characters.length / 2).join('');
}
