/* Notices a server that silently drops what overflows its window, where myco could not learn that window beforehand. */
import { textOf, type Message } from '../core/messages.ts';
import { promptTokens, type Usage } from '../core/usage.ts';
import type { Model, ModelRequest } from './model.ts';
import type { CountedPrefix } from './worst-case.ts';

/** Ordinary text has three to five characters per token, and even indented code has far fewer than this. */
const MAX_CHARACTERS_PER_TOKEN = 10;
const MIN_CHARACTERS = 20_000;
/** A conversation that grows by this many characters must have more tokens, however the server's template prints the last reply. */
const MIN_GROWTH = 1000;

/** Warns if the server counted far too few tokens, or no more than it had `counted` for a shorter conversation. */
export function truncationWarning(
  model: Model,
  { messages }: ModelRequest,
  usage: Usage,
  counted: CountedPrefix | undefined,
): string | undefined {
  const tokens = promptTokens(usage);
  if (tokens === 0 || !(model.local || model.provider?.protocol === 'chat')) return undefined;
  const sent = inputLength(messages);
  const isFarTooFew = sent >= MIN_CHARACTERS && sent >= tokens * MAX_CHARACTERS_PER_TOKEN;
  if (!isFarTooFew && !(model.local && counted && hasStoppedGrowing(messages, tokens, counted))) return undefined;
  return `${model.name} counts far fewer tokens than it is sent, so its server is probably dropping part of the conversation. Give the server a larger context window; for Ollama, set OLLAMA_CONTEXT_LENGTH.`;
}

function hasStoppedGrowing(messages: readonly Message[], tokens: number, counted: CountedPrefix): boolean {
  // Many templates leave out earlier reasoning, and then the count falls with nothing lost.
  const hasReasoning = messages.some(
    (message) => message.role === 'assistant' && message.parts.some(({ type }) => type === 'reasoning'),
  );
  return !hasReasoning && tokens <= counted.tokens && inputLength(messages.slice(counted.messages)) >= MIN_GROWTH;
}

function inputLength(messages: readonly Message[]): number {
  return messages.reduce((sum, each) => sum + (each.role === 'assistant' ? 0 : textOf(each.content).length), 0);
}
