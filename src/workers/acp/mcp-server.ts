/* The MCP server by which an external agent reports, and sends and reads mail. */
import type { Duplex } from 'node:stream';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import manifest from '../../../package.json' with { type: 'json' };
import { expectedMessage, toolFailure } from '../../core/errors.ts';
import { text, textOf, type ToolSpec } from '../../core/messages.ts';
import type { Tool, ToolContext, ToolOutput } from '../../tools/tool.ts';
import { toolsNamed } from '../../tools/toolbox.ts';
import type { AcpContext } from './context.ts';
import { MCP_SERVER_NAME, READ_MAIL_TOOL, SHARED_TOOLS } from './plain-calls.ts';
import type { Transcriber } from './transcriber.ts';

const READ_MAIL: ToolSpec = {
  name: READ_MAIL_TOOL,
  description: 'Reads the mail that has come from the user and from other agents while you have worked.',
  parameters: { type: 'object', properties: {} },
};
/** Without this, Claude Code hides a tool until its model searches for it. */
const ALWAYS_LOADED = { 'anthropic/alwaysLoad': true };

export function serveTools(stream: Duplex, context: AcpContext, transcriber: Transcriber): void {
  const tools = toolsNamed(SHARED_TOOLS.filter((name) => context.agent.role.tools.includes(name)));
  const server = new Server({ name: MCP_SERVER_NAME, version: manifest.version }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: [...tools.map((tool) => tool.spec()), READ_MAIL].map(({ name, description, parameters }) => ({
      name,
      description,
      inputSchema: { ...parameters, type: 'object' as const },
      _meta: ALWAYS_LOADED,
    })),
  }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params: { name, arguments: input = {} } }, { signal }) => {
    const action = [name, input.status, input.to].filter((word) => typeof word === 'string').join(' ');
    const { content, isError } = await transcriber.recordOwnCall({ name, input, action }, (callId) =>
      runTool({ name, input, callId, signal }, tools, context).catch((error: unknown) => ({
        content: text(expectedMessage(error)),
        isError: true,
      })),
    );
    return { content: [{ type: 'text', text: textOf(content) }], isError };
  });
  void server.connect(new StdioServerTransport(stream, stream));
}

async function runTool(
  { name, input, callId, signal }: { name: string; input: unknown; callId: string; signal: AbortSignal },
  tools: Tool[],
  context: AcpContext,
): Promise<ToolOutput> {
  if (name === READ_MAIL.name) {
    await context.readMail();
    const mail = context.unsent.splice(0).flatMap(({ content }) => content);
    return { content: mail.length > 0 ? mail : text('There is no mail.') };
  }
  const tool = tools.find((each) => each.name === name);
  if (!tool) throw toolFailure(`There is no tool "${name}".`);
  // A report ends the work, so it is refused while mail is on its way to the agent, which would never read it.
  if (name === 'report' && (await context.hasMailOnTheWay()))
    throw toolFailure(`Not reported: mail has just come for you. Call \`${READ_MAIL.name}\`, then report again.`);
  const port = context.deps.delegationApi(context.agent);
  // The cast is safe: the shared tools do not use the other fields of `ToolContext`, which are about files and hosts.
  return tool.prepare(input).run({ callId, signal, port } as ToolContext);
}
