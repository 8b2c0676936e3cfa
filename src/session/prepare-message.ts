/* What happens to a message of the user before an agent gets it: hooks judge it, and a `/NAME` is expanded. */
import { expandCustomCommand } from '../context/custom-commands.ts';
import { BASH } from '../context/roles.ts';
import { MycoError } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import { resolveWorkFolder, type ToolCaller } from '../tool-runtime/caller.ts';
import type { Hooks } from '../tool-runtime/hooks.ts';
import type { HostTools } from '../tool-runtime/host-tools.ts';
import { policyOf, rulingOn } from '../tools/approval-policy.ts';
import { refusingDeniedReads } from '../tools/denied-reads.ts';
import type { Preflight } from './preflight.ts';

const INLINE_LIMITS = { timeoutSeconds: 120, outputBytes: 24_000 };

export interface MessageDeps {
  preflight: Preflight;
  hooks: Hooks;
  hostTools: HostTools;
}

/** What to attach to the message. `invoked` is the skill or MCP prompt that it names, if any. Throws if a hook refuses it. */
export async function prepareMessage(
  message: string,
  invoked: Content,
  agent: ToolCaller,
  deps: MessageDeps,
  signal?: AbortSignal,
): Promise<Content> {
  const { preflight, hooks } = deps;
  const { block, stop, context } =
    agent.role.name === 'root' ? await hooks.claude.promptSubmitted(message, signal) : {};
  if (block ?? stop) throw new MycoError('PermissionDenied', `The message was not sent. ${block ?? stop}`);
  const said: Content = context
    ? [{ type: 'text', attachment: 'what a hook adds', text: `<hook>\n${context}\n</hook>` }]
    : [];
  if (invoked.length > 0 || !message.trimStart().startsWith('/')) return [...invoked, ...said];
  const expanded = await expandCustomCommand(message, await preflight.customCommands(), {
    locations: preflight.locations,
    checkReadable: refusingDeniedReads(preflight.config, preflight.locations),
    warn: preflight.warn,
    runInline: (command, prelude) => runInline(command, prelude, agent, deps, signal),
  });
  return [...expanded, ...said];
}

/** Runs a command from the body of a custom command as the agent would. One that would need approval is left to the agent. */
async function runInline(
  command: string,
  prelude: string,
  agent: ToolCaller,
  { preflight, hooks, hostTools }: MessageDeps,
  signal?: AbortSignal,
): Promise<string> {
  const { config, locations, warn } = preflight;
  const skip = (reason: string): string => {
    warn(`\`${command}\` was not run. ${reason}`);
    return `\`${command}\` (not run. ${reason})`;
  };
  if (!config.setUp.inlineCommands.includes(command))
    return skip('It is not trusted yet: `myco import` says what to run.');
  const line = prelude + command;
  const call = { tool: BASH, input: { command: line } };
  const { workFolder } = resolveWorkFolder(agent);
  const ruling = rulingOn({ ...call, command: { line, isInFolder: true } }, policyOf(config, locations), workFolder);
  if (ruling)
    return skip(`It ${ruling.effect === 'deny' ? 'is refused' : 'needs approval'}, because ${ruling.reason}.`);
  const objection = await hooks.runForTool('before_tool', agent, { ...call, command: line }, signal);
  if (objection) return skip(objection);
  return (await hostTools.apiFor(agent).bash({ command: line, limits: INLINE_LIMITS }, signal)).words;
}
