/* The `act` and `await-approval` steps of the agent machine: running the tool calls of one reply. */
import { coversCall, isUnrepeatable } from '../context/roles.ts';
import { messageOf, MycoError, type ErrorCode } from '../core/errors.ts';
import { text, textOf, type ToolCall } from '../core/messages.ts';
import type { ApprovalRequest } from '../rollout/records.ts';
import { reasonToAsk } from '../tools/approval-policy.ts';
import type { Invocation, Tool, ToolOutput } from '../tools/tool.ts';
import type { ActResult } from './machine.ts';
import type { AgentContext } from './context.ts';

const LONGEST_ACTION = 200;
/** How many `grouped` calls run together. More would hold up the main thread. */
const LARGEST_GROUP = 25;
const END_UNKNOWN = 'Interrupted by a crash, so how it ended is not known. Check what it did before you repeat it.';

/** Errors that mean that myco is broken, not the call, and so crash the agent. */
const FATAL: ErrorCode[] = ['Internal', 'RolloutUnwritable'];

/** Runs the calls of one reply at once, except that each waits for the `ordered` calls before it, such as edits. */
export async function act(self: AgentContext, calls: ToolCall[], signal: AbortSignal): Promise<ActResult> {
  const schedulingOf = (call: ToolCall): Tool['scheduling'] | undefined => toolOf(self, call)?.scheduling;
  const waits = calls.filter((call) => schedulingOf(call) === 'waiting');
  let ordered: Promise<unknown> = Promise.resolve();
  let group: Promise<unknown>[] = [];
  const running = calls
    .filter((call) => schedulingOf(call) !== 'waiting')
    .map((call) => {
      const scheduling = schedulingOf(call);
      if (group.length === LARGEST_GROUP || (group.length > 0 && scheduling !== 'grouped'))
        [ordered, group] = [Promise.all(group), []];
      const result = ordered.then(() => runAndRecord(self, call, signal));
      if (scheduling === 'ordered') ordered = result;
      if (scheduling === 'grouped') group.push(result);
      return result;
    });
  await Promise.all(running);
  return { calls: waits, outcome: self.transcript.outcome };
}

/** Runs one call and records exactly one result, even if the call fails or is interrupted. */
export async function runAndRecord(self: AgentContext, call: ToolCall, signal: AbortSignal): Promise<void> {
  const output = await runCall(self, call, signal);
  await self.answer(call, signal.aborted && output.isError ? { ...output, cutShort: true } : output);
}

export function approvalRequests(self: AgentContext, calls: ToolCall[]): ApprovalRequest[] {
  const { approvals, workFolder } = self.spec;
  return calls.flatMap((call) => {
    if (self.transcript.begun.has(call.id)) return [];
    const invocation = prepare(self, call);
    if (invocation instanceof MycoError) return [];
    const reason = reasonToAsk(call.name, invocation.command, approvals, workFolder.folder);
    return reason
      ? [{ callId: call.id, tool: call.name, input: invocation.input, action: invocation.action, reason }]
      : [];
  });
}

/** No call of a reply runs until each is decided, because a call may depend on another that is denied. */
export async function seekApproval(self: AgentContext, calls: ToolCall[], signal: AbortSignal): Promise<ToolCall[]> {
  const asked = approvalRequests(self, calls).map(
    async (request) => [request.callId, await self.port.approve(request, signal)] as const,
  );
  const refusals = new Map(await Promise.all(asked));
  for (const call of calls) {
    const refusal = refusals.get(call.id);
    if (refusal) await self.refuse(call, refusal);
  }
  return calls.filter((call) => !refusals.get(call.id));
}

async function runCall(self: AgentContext, call: ToolCall, signal: AbortSignal): Promise<ToolOutput> {
  const { spec, port, transcript } = self;
  const { address: agent, workFolder, toolLimits: limits } = spec;
  const hasBegun = transcript.begun.has(call.id);
  // Any other call is harmless to repeat, or finds in the rollout whether it has taken effect.
  if (hasBegun && isUnrepeatable(call.name)) return { content: text(END_UNKNOWN), isError: true, cutShort: true };
  if (signal.aborted && !hasBegun) return { content: text('Interrupted before it started.'), isError: true };
  const invocation = prepare(self, call);
  if (invocation instanceof MycoError) return failed(invocation);

  const event = { tool: call.name, input: invocation.input, command: invocation.command?.line };
  const isHooked = coversCall(spec.hookedTools, event);
  const objection = isHooked && !hasBegun && (await port.beforeTool(event, signal));
  if (objection) return { content: text(`Not run. ${objection}`), isError: true, cutShort: true };

  const [callId, action] = [call.id, invocation.action.slice(0, LONGEST_ACTION)];
  const run = async (): Promise<ToolOutput> => {
    if (!hasBegun) await self.record({ type: 'tool.intent', agent, callId, tool: call.name, action });
    return invocation.run({ callId, workFolder, limits, port, stamps: transcript.stamps, signal });
  };
  const output = await run().catch(failed);
  if (!isHooked || signal.aborted) return output;

  const afterObjection = await port.afterTool(
    { ...event, output: textOf(output.content), isError: output.isError ?? false },
    signal,
  );
  if (!afterObjection) return output;
  return {
    ...output,
    content: [...output.content, ...text(`It ran. ${afterObjection}`)],
    isError: true,
    cutShort: true,
  };
}

function failed(error: unknown): ToolOutput {
  if (!(error instanceof MycoError) || FATAL.includes(error.code)) throw error;
  if (error.code !== 'HostUnavailable') return { content: text(error.message), isError: true };
  const content = text(`${error.message} The call may have run in part: check before you repeat it.`);
  return { content, isError: true, cutShort: true };
}

function toolOf(self: AgentContext, call: ToolCall): Tool | undefined {
  return self.tools.find(({ name }) => name === call.name);
}

/** The call, ready to run, or the reason that it cannot run. */
function prepare(self: AgentContext, call: ToolCall): Invocation | MycoError {
  const tool = toolOf(self, call);
  if (!tool) {
    const names = self.tools.map(({ name }) => name).join(', ');
    return new MycoError('ToolExecutionFailed', `Unknown tool "${call.name}". The tools are ${names}.`);
  }
  try {
    const invocation = tool.prepare(JSON.parse(call.arguments.trim() || '{}'));
    const write = self.spec.readOnly.includes(tool.name) && invocation.writes();
    return write ? new MycoError('PermissionDenied', `You have read-only access, so ${write} is refused.`) : invocation;
  } catch (error) {
    if (error instanceof SyntaxError)
      return new MycoError('ToolExecutionFailed', `The arguments are not valid JSON: ${messageOf(error)}`);
    return MycoError.from(error);
  }
}
