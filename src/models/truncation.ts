import { textOf } from '../core/messages.ts';
import { promptTokens, type Usage } from '../core/usage.ts';
import type { Model, ModelRequest } from './model.ts';

/** Ordinary text has three to five, and even indented code far fewer than this. */
const MOST_CHARACTERS_A_TOKEN = 10;
const SHORTEST_TO_JUDGE = 20_000;

/** Some local servers drop the start of a conversation that outgrows their window, and say so only in their count. */
export function truncationWarning(model: Model, { messages }: ModelRequest, usage: Usage): string | undefined {
  const counted = promptTokens(usage);
  if (model.provider?.protocol !== 'chat' || counted === 0) return undefined;
  const sent = messages.reduce(
    (sum, message) => sum + (message.role === 'assistant' ? 0 : textOf(message.content).length),
    0,
  );
  if (sent < SHORTEST_TO_JUDGE || sent < counted * MOST_CHARACTERS_A_TOKEN) return undefined;
  return `${model.name} counts far fewer tokens than it is sent, so its server is probably dropping part of the conversation. Give the server a larger context window; for Ollama, set OLLAMA_CONTEXT_LENGTH.`;
}
