/* Carries out the calls that go to skills, memory, MCP servers and tool hooks. */
import type { Memory } from '../context/memory.ts';
import { BASH, EDIT } from '../context/roles.ts';
import type { Skills } from '../context/skills.ts';
import { asCallError, MycoError } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import type { Redact } from '../core/secrets.ts';
import type { McpServers } from '../mcp/servers.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { ExtensionApi } from '../tools/extension-contract.ts';
import type { Hooks } from './hooks.ts';
import type { ToolCaller } from './caller.ts';

/** What a session has besides its built-in tools. */
export interface Extensions {
  skills: Skills;
  memory: Memory | undefined;
  mcp: McpServers | undefined;
}

export interface ExtensionDeps extends Extensions {
  rollout: Rollout;
  hooks: Hooks;
  redact: Redact;
}

/** The skill or the MCP prompt to attach to a message of the form `/NAME ARGUMENTS`, if there is one. */
export async function invokedBy(message: string, { skills, mcp }: Extensions, signal?: AbortSignal): Promise<Content> {
  const skill = await skills.invokedBy(message);
  return skill.length > 0 || !mcp ? skill : mcp.prompts.invokedBy(message, signal);
}

export function createExtensionApi(agent: ToolCaller, deps: ExtensionDeps): ExtensionApi {
  const { skills, memory, mcp, hooks, rollout, redact } = deps;
  const lacks = ({ address }: ToolCaller, tool: string): boolean => {
    const { prefix } = rollout.state.agent(address).spawned;
    return Boolean(prefix) && !rollout.state.prefix(prefix ?? '').tools.some(({ name }) => name === tool);
  };
  return {
    skill: ({ name, file }) => skills.read(name, file),
    async memory({ action, text, scope }) {
      if (!memory) throw refusal('Memory is turned off.');
      if (action === 'read') return memory.read(text) || 'There is no such note.';
      if ([BASH, EDIT].every((tool) => agent.readOnly.includes(tool))) throw refusal('You have read-only access.');
      if (!text) throw refusal(`\`text\` is needed, to ${action} a note.`);
      try {
        if (action === 'add') return `Kept, as ${memory.add(scope, redact(text))}.`;
        memory.remove(scope, text);
        return 'Removed.';
      } catch (error) {
        throw asCallError(error);
      }
    },
    async mcp({ name, input, outputBytes }, signal) {
      if (!mcp) throw refusal('No MCP server is configured any more.');
      // No agent can do through a child what it may not do itself.
      for (let above = agent.parent; above; above = above.parent)
        if (lacks(above, name)) throw refusal(`${above.address} does not have ${name}, so none below it may use it.`);
      return mcp.call(name, input, outputBytes, signal);
    },
    beforeTool: (event, signal) => hooks.runForTool('before_tool', agent, event, signal),
    beforeCompaction: ({ isAsked, focus }, signal) => hooks.claude.compacts(agent, isAsked, focus, signal),
    afterTool: (event, signal) => hooks.runForTool('after_tool', agent, event, signal),
  };
}

function refusal(message: string): MycoError {
  return new MycoError('PermissionDenied', message);
}
