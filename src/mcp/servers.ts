import { MOST_MCP_SERVERS, type Settings } from '../config/schema.ts';
import { isBug, messageOf, toolFailure, type Warn } from '../core/errors.ts';
import { clipped, type Content, type ToolSpec } from '../core/messages.ts';
import { someOf } from '../core/text.ts';
import { McpConnection } from './connection.ts';
import { contentOfResult, withUsableImages } from './content.ts';
import { readTools, type ListedTool } from './listed-tools.ts';
import { qualifiedName } from './names.ts';
import { McpPrompts } from './prompts.ts';
import type { ServerEnvironment } from './server-environment.ts';

/** With myco's own tools, this comes near the 128 that OpenAI's Chat Completions takes. */
const MANY_TOOLS = 110;
/** The characters of instructions that an agent is given from one server, and from all together. */
const INSTRUCTIONS_ROOM = { each: 4000, all: 12_000 };

export interface McpTool extends ToolSpec {
  server: string;
  onlyReads: boolean;
}

/** A server's instructions, tools and prompts as it listed them, not yet checked. */
interface Offer {
  connection: McpConnection;
  instructions: string;
  tools: unknown[];
  prompts: unknown[];
}

/** The MCP servers of a session, which all its agents share. */
export class McpServers {
  readonly tools: McpTool[] = [];
  readonly prompts = new McpPrompts();
  /** For each server that is left out of the session, the reason. */
  readonly problems = new Map<string, string>();
  readonly #connections: McpConnection[];
  readonly #routes = new Map<string, { connection: McpConnection; tool: ListedTool }>();
  readonly #instructions = new Map<string, string>();

  constructor(
    servers: Settings['mcp'],
    environment: ServerEnvironment,
    private readonly warn: Warn,
  ) {
    const enabled = Object.entries(servers).filter(([, settings]) => settings.enabled);
    const surplus = enabled.slice(MOST_MCP_SERVERS).map(([name]) => name);
    for (const name of surplus) this.problems.set(name, `a session has at most ${MOST_MCP_SERVERS} servers.`);
    if (surplus.length > 0)
      warn(`A session has at most ${MOST_MCP_SERVERS} MCP servers. Left out: ${someOf(surplus)}.`);
    this.#connections = enabled
      .slice(0, MOST_MCP_SERVERS)
      .map(([name, settings]) => new McpConnection(name, settings, environment, warn));
  }

  /** Lists what the servers offer once, before any agent starts, since an agent's tools never change. A server that fails is left out. */
  async open(): Promise<void> {
    const offers = await Promise.all(this.#connections.map((connection) => this.#offerOf(connection)));
    for (const offer of offers) if (offer) this.#add(offer);
    if (this.tools.length > MANY_TOOLS)
      this.warn(
        `The MCP servers have ${this.tools.length} tools, and some providers take at most 128, with myco's own. ` +
          "A server's `enabled_tools` chooses among them.",
      );
  }

  /** The instructions of the servers that have a tool for which `isGranted` holds. */
  instructionsFor(isGranted: (tool: McpTool) => boolean): { server: string; words: string }[] {
    const servers = new Set(this.tools.filter(isGranted).map(({ server }) => server));
    const given = [...this.#instructions].filter(([server]) => servers.has(server));
    const room = Math.min(INSTRUCTIONS_ROOM.each, Math.floor(INSTRUCTIONS_ROOM.all / given.length));
    return given.map(([server, words]) => ({ server, words: clipped(words, room) }));
  }

  async call(
    name: string,
    input: Record<string, unknown>,
    outputBytes: number,
    signal?: AbortSignal,
  ): Promise<{ content: Content; isError: boolean }> {
    const route = this.#routes.get(name);
    if (!route) throw toolFailure(`No MCP server offers ${name} any more.`);
    const params = { name: route.tool.name, arguments: route.tool.restore(input) };
    const result = await route.connection.request({ method: 'tools/call', params }, signal);
    return { content: await withUsableImages(contentOfResult(result, outputBytes)), isError: result.isError === true };
  }

  async close(): Promise<void> {
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }

  async #offerOf(connection: McpConnection): Promise<Offer | undefined> {
    const [instructions, tools, prompts] = await Promise.allSettled([
      connection.instructions(),
      connection.list('tools'),
      connection.list('prompts'),
    ]);
    const report = (what: string, error: unknown): void => {
      if (isBug(error)) throw error;
      this.warn(`The MCP server "${connection.name}" ${what}: ${messageOf(error)}`);
    };
    if (tools.status === 'rejected') {
      await connection.close();
      report('is left out of this session', tools.reason);
      this.problems.set(connection.name, messageOf(tools.reason));
      return undefined;
    }
    if (prompts.status === 'rejected') report('cannot list its prompts', prompts.reason);
    return {
      connection,
      instructions: instructions.status === 'fulfilled' ? instructions.value.trim() : '',
      tools: tools.value,
      prompts: prompts.status === 'fulfilled' ? prompts.value : [],
    };
  }

  #add({ connection, instructions, tools, prompts }: Offer): void {
    const server = connection.name;
    for (const tool of readTools(server, tools, connection.settings, this.warn)) {
      const { description, parameters, onlyReads } = tool;
      const name = qualifiedName(server, tool.name, this.#routes);
      this.#routes.set(name, { connection, tool });
      this.tools.push({ name, description, parameters, server, onlyReads });
    }
    this.prompts.add(connection, prompts, this.warn);
    if (instructions) this.#instructions.set(server, instructions);
  }
}
