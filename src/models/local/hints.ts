import type { ErrorCode } from '../../core/errors.ts';
import type { Model } from '../model.ts';
import { SERVERS } from './servers.ts';

/** How Ollama, llama-server and vLLM refuse tools, and what puts it right. */
const NO_TOOLS: [words: string, hint: string][] = [
  ['does not support tools', 'Choose a `--model` that can call tools. `ollama show MODEL` lists what one can do.'],
  ['requires --jinja', 'Start llama-server with `--jinja`.'],
  [
    '--enable-auto-tool-choice',
    'Start vLLM with `--enable-auto-tool-choice` and the `--tool-call-parser` of the model.',
  ],
];

/** The fix for a request that a local server has failed, if it is one that only such a server has. */
export function localServerHint(
  { id, local }: Model,
  failure: { code: ErrorCode; wasReached: boolean; words: string },
): string | undefined {
  if (!local) return undefined;
  const toolsHint = NO_TOOLS.find(([words]) => failure.words.includes(words))?.[1];
  const kind = local.report?.kind ?? (local.kinds.length === 1 ? local.kinds[0] : undefined);
  if (toolsHint || !kind) return toolsHint;
  const { title, start } = SERVERS[kind];
  if (!failure.wasReached) return `Start ${title}, with \`${start}\`, or correct the provider's base URL.`;
  if (failure.code !== 'ModelNotFound' || kind !== 'ollama') return undefined;
  return `Get the model with \`ollama pull ${id}\`, or choose one of \`ollama list\`.`;
}
