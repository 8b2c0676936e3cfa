/* Says what fills an agent's context window. */
import * as z from 'zod';
import { MCP } from '../../context/roles.ts';
import { USER, type Address } from '../../core/address.ts';
import type { Content } from '../../core/messages.ts';
import type { Rollout } from '../../rollout/rollout.ts';

/** Rough token estimates, which need no tokenizer. Once a provider has counted the total, they only divide it among the parts. */
const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 2500;

export const contextUseSchema = z.array(z.object({ name: z.string(), tokens: z.number() }));
type ContextUse = z.infer<typeof contextUseSchema>;

export async function contextUseOf(agent: Address, rollout: Rollout): Promise<ContextUse> {
  const sizes = new Map<string, number>();
  const add = (name: string, tokens: number): void => void sizes.set(name, (sizes.get(name) ?? 0) + tokens);
  const addText = (name: string, words: string): void => add(name, words.length / CHARACTERS_PER_TOKEN);
  const addPart = (name: string, part: Content[number]): void =>
    part.type === 'image'
      ? add('Images', TOKENS_PER_IMAGE)
      : addText(part.attachment ? 'Attachments' : name, part.text);

  const { spawned, contextTokens } = rollout.state.agent(agent);
  const { system = '', tools = [] } = spawned.prefix ? rollout.state.prefix(spawned.prefix) : {};
  addText('System prompt and skills', system);
  for (const tool of tools) addText(tool.name.startsWith(MCP) ? 'MCP tools' : 'Built-in tools', JSON.stringify(tool));
  for (const record of await rollout.transcriptOf(agent)) {
    if (record.type === 'prompt')
      for (const [index, part] of record.content.entries())
        addPart(record.sources?.[index]?.from === USER ? 'Your messages' : 'Instructions, notes and mail', part);
    if (record.type === 'compacted') for (const part of record.content) addPart('Summary', part);
    if (record.type === 'tool.result') for (const part of record.content) addPart('Tool results', part);
    if (record.type === 'reply')
      for (const part of record.parts) addText('Replies', part.type === 'call' ? part.arguments : part.text);
  }

  const estimate = [...sizes.values()].reduce((sum, tokens) => sum + tokens, 0);
  const scale = contextTokens > 0 ? contextTokens / estimate : 1;
  return [...sizes].flatMap(([name, tokens]) => (tokens > 0 ? { name, tokens: Math.round(tokens * scale) } : []));
}
