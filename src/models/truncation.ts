import { textOf } from '../core/messages.ts';
import { promptTokens, type Usage } from '../core/usage.ts';
import type { Model, ModelRequest } from './model.ts';

/** Ordinary text has three to five characters per token, and even indented code has far fewer than this. */
const MAX_CHARACTERS_PER_TOKEN = 10;
const MIN_CHARACTERS = 20_000;

/** Warns if the server counted far too few tokens. Some local servers silently drop what overflows their window. */
export function truncationWarning(model: Model, { messages }: ModelRequest, usage: Usage): string | undefined {
  const counted = promptTokens(usage);
  if (model.provider?.protocol !== 'chat' || counted === 0) return undefined;
  const inputs = messages.filter((message) => message.role !== 'assistant');
  const sent = inputs.reduce((sum, { content }) => sum + textOf(content).length, 0);
  if (sent < MIN_CHARACTERS || sent < counted * MAX_CHARACTERS_PER_TOKEN) return undefined;
  return `${model.name} counts far fewer tokens than it is sent, so its server is probably dropping part of the conversation. Give the server a larger context window; for Ollama, set OLLAMA_CONTEXT_LENGTH.`;
}
