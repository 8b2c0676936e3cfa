/* The `act` and `await-approval` steps of the agent machine: running the tool calls of one reply. */
import { governingTool, isUnrepeatable } from '../context/roles.ts';
import { argumentOf, coversCall, isEdit } from '../context/tool-names.ts';
import { startOf } from '../core/cuts.ts';
import { messageOf, MycoError, toolFailure, type ErrorCode } from '../core/errors.ts';
import { text, textOf, type ToolCall } from '../core/messages.ts';
import { paragraphs } from '../core/text.ts';
import { LOCAL } from '../hosts/host.ts';
import type { ApprovalRequest } from '../rollout/records.ts';
import { refusalByRule, rulingOn } from '../tools/approval-policy.ts';
import { limitsWithin } from '../tools/host-tool-contract.ts';
import { parseArguments, type Invocation, type ToolOutput } from '../tools/tool.ts';
import type { ActResult } from './machine.ts';
import type { AgentContext } from './context.ts';

const LONGEST_ACTION = 200;
/** How many `grouped` calls run together. More would hold up the main thread. */
const LARGEST_GROUP = 25;
const END_UNKNOWN = 'Interrupted by a crash, so how it ended is not known. Check what it did before you repeat it.';

/** Errors that mean that myco is broken, not the call, and so crash the agent. */
const FATAL: ErrorCode[] = ['Internal', 'RolloutUnwritable'];

/** Runs the calls of one reply at once, except that each waits for the `ordered` calls before it, such as edits. */
export async function act(context: AgentContext, calls: ToolCall[], signal: AbortSignal): Promise<ActResult> {
  const schedulingOf = (call: ToolCall): Invocation['scheduling'] | undefined => {
    const invocation = prepare(context, call);
    return invocation instanceof MycoError ? undefined : invocation.scheduling;
  };
  const waits = calls.filter((call) => schedulingOf(call) === 'waiting');
  let ordered: Promise<unknown> = Promise.resolve();
  let group: Promise<unknown>[] = [];
  const running = calls
    .filter((call) => schedulingOf(call) !== 'waiting')
    .map((call) => {
      const scheduling = schedulingOf(call);
      if (group.length === LARGEST_GROUP || (group.length > 0 && scheduling !== 'grouped'))
        [ordered, group] = [Promise.all(group), []];
      const result = ordered.then(() => runAndRecord(context, call, signal));
      if (scheduling === 'ordered') ordered = result;
      if (scheduling === 'grouped') group.push(result);
      return result;
    });
  await Promise.all(running);
  return { calls: waits, outcome: context.transcript.outcome };
}

/** Runs one call and records exactly one result, even if the call fails or is interrupted. */
export async function runAndRecord(context: AgentContext, call: ToolCall, signal: AbortSignal): Promise<void> {
  const output = await runCall(context, call, signal);
  await context.answer(call, signal.aborted && output.isError ? { ...output, cutShort: true } : output);
}

export function approvalRequests(context: AgentContext, calls: ToolCall[]): ApprovalRequest[] {
  const { approvals, workFolder } = context.spec;
  return calls.flatMap((call) => {
    if (context.transcript.begun.has(call.id)) return [];
    const invocation = prepare(context, call);
    if (invocation instanceof MycoError) return [];
    const { tool, input, action } = invocation;
    const ruling = rulingOn(invocation, approvals, workFolder);
    if (!ruling) return [];
    const { reason, always, atRisk } = ruling;
    const isLocalEdit = isEdit(invocation) && (argumentOf(invocation, 'host') ?? workFolder.host ?? LOCAL) === LOCAL;
    const folder = isLocalEdit ? workFolder.folder : undefined;
    return [{ callId: call.id, tool, input, action, reason, folder, always, atRisk }];
  });
}

/**
 * Asks for the approvals that a reply's calls need, and returns the calls that may run. None runs until all are
 * decided, since a call may depend on a denied one.
 */
export async function seekApproval(context: AgentContext, calls: ToolCall[], signal: AbortSignal): Promise<ToolCall[]> {
  const asked = approvalRequests(context, calls).map(
    async (request) => [request.callId, await context.port.approve(request, signal)] as const,
  );
  const refusals = new Map(await Promise.all(asked));
  for (const call of calls) {
    const refusal = refusals.get(call.id);
    if (refusal) await context.refuse(call, refusal);
  }
  return calls.filter((call) => !refusals.get(call.id));
}

async function runCall(context: AgentContext, call: ToolCall, signal: AbortSignal): Promise<ToolOutput> {
  const { spec, port, transcript } = context;
  const { address: agent, workFolder, toolLimits, model } = spec;
  const limits = limitsWithin(model.contextWindow, toolLimits);
  const hasBegun = transcript.begun.has(call.id);
  // A repeatable call runs again: it is harmless, or finds in the rollout whether it has already taken effect.
  if (hasBegun && isUnrepeatable(call.name)) return { content: text(END_UNKNOWN), isError: true, cutShort: true };
  if (signal.aborted && !hasBegun) return { content: text('Interrupted before it started.'), isError: true };
  const invocation = prepare(context, call);
  if (invocation instanceof MycoError) return errorOutput(invocation);

  const subject = { tool: invocation.tool, command: invocation.command?.line };
  const events = coversCall(spec.hookedTools, invocation)
    ? invocation.hookInputs.map((input) => ({ ...subject, input }))
    : [];
  for (const event of hasBegun ? [] : events) {
    const objection = await port.beforeTool(
      { ...event, request: { callId: call.id, action: invocation.action } },
      signal,
    );
    if (objection) return { content: text(`Not run. ${objection}`), isError: true, cutShort: true };
  }

  const [callId, action] = [call.id, startOf(invocation.action, LONGEST_ACTION)];
  const run = async (): Promise<ToolOutput> => {
    if (!hasBegun) await context.record({ type: 'tool.intent', agent, callId, tool: call.name, action });
    return invocation.run({ callId, workFolder, limits, port, stamps: transcript.stamps, signal });
  };
  const ran = await run().catch(errorOutput);
  const output = invocation.note ? { ...ran, content: [...ran.content, ...text(invocation.note)] } : ran;
  if (events.length === 0 || signal.aborted) return output;

  const result = { output: textOf(output.content), isError: output.isError ?? false };
  const objections = new Set<string>();
  for (const event of events) objections.add((await port.afterTool({ ...event, ...result }, signal)) ?? '');
  const objected = paragraphs(...objections);
  if (!objected) return output;
  const content = [...output.content, ...text(`It ran. ${objected}`)];
  return { ...output, content, isError: true, cutShort: true };
}

function errorOutput(error: unknown): ToolOutput {
  if (!(error instanceof MycoError) || FATAL.includes(error.code)) throw error;
  if (error.code !== 'HostUnavailable') return { content: text(error.message), isError: true };
  const content = text(`${error.message} The call may have run in part: check before you repeat it.`);
  return { content, isError: true, cutShort: true };
}

/** The call, ready to run, or the reason that it cannot run. It is worked out once, so that what is approved is what runs. */
function prepare(context: AgentContext, call: ToolCall): Invocation | MycoError {
  const invocation = context.invocations.get(call) ?? understandCall(context, call);
  context.invocations.set(call, invocation);
  return invocation;
}

function understandCall(context: AgentContext, call: ToolCall): Invocation | MycoError {
  const tool = context.tools.find(({ name }) => name === call.name);
  if (!tool) {
    const names = context.tools.map(({ name }) => name).join(', ');
    return toolFailure(`Unknown tool "${call.name}". The tools are ${names}.`);
  }
  try {
    const invocation = tool.prepare(parseArguments(call));
    const ruling = rulingOn(invocation, context.spec.approvals, context.spec.workFolder);
    if (ruling?.effect === 'deny') return new MycoError('PermissionDenied', refusalByRule(ruling));
    const write = context.spec.readOnly.includes(governingTool(invocation.tool)) && invocation.writes();
    return write ? new MycoError('PermissionDenied', `You have read-only access, so ${write} is refused.`) : invocation;
  } catch (error) {
    if (error instanceof SyntaxError) return toolFailure(`The arguments are not valid JSON: ${messageOf(error)}`);
    return MycoError.from(error);
  }
}
