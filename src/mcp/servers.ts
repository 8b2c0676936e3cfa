import { createHash } from 'node:crypto';
import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import { MOST_MCP_SERVERS, type Settings } from '../config/schema.ts';
import { isBug, messageOf, orElse, toolFailure } from '../core/errors.ts';
import { asImage } from '../core/images.ts';
import { clipped, text, type Content, type ToolSpec } from '../core/messages.ts';
import { someOf } from '../core/text.ts';
import { McpConnection } from './connection.ts';
import type { ServerEnvironment } from './transport.ts';

const MOST_TOOLS = 500;
const LONGEST_NAME = 64;
const LONGEST_DESCRIPTION = 2000;

export interface McpTool extends ToolSpec {
  onlyReads: boolean;
}

/** The MCP servers of a session, which all its agents share. */
export class McpServers {
  readonly tools: McpTool[] = [];
  readonly #connections: McpConnection[];
  readonly #routes = new Map<string, { connection: McpConnection; tool: string }>();

  constructor(
    servers: Settings['mcp'],
    environment: ServerEnvironment,
    private readonly warn: (message: string) => void,
  ) {
    const enabled = Object.entries(servers).filter(([, settings]) => settings.enabled);
    const surplus = enabled.slice(MOST_MCP_SERVERS).map(([name]) => name);
    if (surplus.length > 0)
      warn(`A session has at most ${MOST_MCP_SERVERS} MCP servers. Left out: ${someOf(surplus)}.`);
    this.#connections = enabled
      .slice(0, MOST_MCP_SERVERS)
      .map(([name, settings]) => new McpConnection(name, settings, environment, warn));
  }

  /** Lists the servers' tools once, before any agent starts, since an agent's tools never change. A server that fails is left out. */
  async open(): Promise<void> {
    const listTools = (connection: McpConnection): Promise<Tool[]> =>
      connection.tools().catch(async (error: unknown) => {
        await connection.close();
        if (isBug(error)) throw error;
        this.warn(`The MCP server "${connection.name}" is left out of this session: ${messageOf(error)}`);
        return [];
      });
    const lists = await Promise.all(
      this.#connections.map(async (connection) => ({ connection, tools: await listTools(connection) })),
    );
    for (const { connection, tools } of lists) {
      if (tools.length > MOST_TOOLS)
        this.warn(`Only the first ${MOST_TOOLS} tools of the MCP server "${connection.name}" are used.`);
      for (const tool of tools.slice(0, MOST_TOOLS)) this.#add(connection, tool);
    }
  }

  async call(
    name: string,
    input: Record<string, unknown>,
    outputBytes: number,
    signal?: AbortSignal,
  ): Promise<{ content: Content; isError: boolean }> {
    const route = this.#routes.get(name);
    if (!route) throw toolFailure(`No MCP server offers ${name} any more.`);
    const { content, structuredContent, isError = false } = await route.connection.call(route.tool, input, signal);
    const parts = content.flatMap(toContent);
    const texts = parts.flatMap((part) => (part.type === 'text' ? part.text : []));
    const words = texts.join('\n') || JSON.stringify(structuredContent ?? '(no text)');
    const images = parts.filter(({ type }) => type === 'image');
    return { content: [...text(clipped(words, outputBytes)), ...images], isError };
  }

  async close(): Promise<void> {
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }

  #add(connection: McpConnection, { name: tool, description = tool, inputSchema, annotations }: Tool): void {
    const whole = `mcp__${connection.name}__${tool}`;
    const plain = whole.replace(/[^\w-]/g, '_');
    const isUsable = plain.length <= LONGEST_NAME && !this.#routes.has(plain);
    const hash = createHash('sha256').update(whole).digest('hex').slice(0, 8);
    const name = isUsable ? plain : `${plain.slice(0, LONGEST_NAME - 9)}_${hash}`;
    // Providers refuse a schema whose root is a union. The server still checks it.
    const kept = Object.entries(inputSchema).filter(([key]) => !/^(\$schema|(one|any|all)Of)$/.test(key));
    this.#routes.set(name, { connection, tool });
    this.tools.push({
      name,
      description: clipped(description, LONGEST_DESCRIPTION),
      parameters: { properties: {}, ...Object.fromEntries(kept) },
      onlyReads: annotations?.readOnlyHint === true,
    });
  }
}

function toContent(block: CallToolResult['content'][number]): Content {
  switch (block.type) {
    case 'text':
      return text(block.text);
    case 'image': {
      const image = orElse(undefined, () => asImage(Buffer.from(block.data, 'base64')));
      return image ? [image] : text('[An image that is too large, or of a kind that models do not take.]');
    }
    case 'resource':
      return text('text' in block.resource ? block.resource.text : `[Binary data: ${block.resource.uri}]`);
    case 'resource_link':
      return text(`${block.name}: ${block.uri}`);
    default:
      return text('[Audio, which is left out.]');
  }
}
