/*
 * Claude Code and Codex use parts of their protocols that myco does not. This puts each in the plain form, so that every other
 * rule of the server holds for their requests too, and none is loosened for myco's.
 */
import { isJsonObject, type JsonObject } from './json.ts';
import type { Protocol } from './types.ts';

export function inPlainForm(body: JsonObject, protocol: Protocol): JsonObject {
  return protocol === 'messages' ? plainMessages(body) : protocol === 'responses' ? plainResponses(body) : body;
}

function plainMessages(body: JsonObject): JsonObject {
  const { context_management: _, thinking, messages, ...rest } = body;
  return {
    ...rest,
    thinking: isJsonObject(thinking) && thinking.display === 'updates' ? { type: thinking.type } : thinking,
    // A system message can come in the middle of a conversation, and may hold only a setting.
    messages: objectsIn(messages).flatMap((message) => {
      if (message.role !== 'system') return message;
      const { content } = message;
      const texts = typeof content === 'string' ? content : objectsIn(content).filter(({ type }) => type === 'text');
      return texts.length > 0 ? { role: 'user', content: texts } : [];
    }),
  };
}

function plainResponses(body: JsonObject): JsonObject {
  const { client_metadata: _, tools, input, ...rest } = body;
  const inNamespace = (namespace: unknown, item: JsonObject): JsonObject =>
    typeof namespace === 'string' ? { ...item, name: `${namespace}__${String(item.name)}` } : item;
  return {
    ...rest,
    tools: objectsIn(tools).flatMap((tool) =>
      tool.type === 'namespace' ? objectsIn(tool.tools).map((inner) => inNamespace(tool.name, inner)) : tool,
    ),
    input: objectsIn(input)
      .filter(({ type }) => type !== 'additional_tools')
      .map(({ namespace, ...item }) => inNamespace(namespace, item)),
  };
}

function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}
