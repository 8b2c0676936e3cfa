/* Answers an external agent's requests for permission, by the rules that hold for myco's own workers. */
import { posix } from 'node:path';
import type {
  PermissionOptionKind,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from '@agentclientprotocol/sdk/unstable';
import * as z from 'zod';
import { governingTool } from '../../context/roles.ts';
import { parseJson } from '../../core/json.ts';
import type { ToolCall } from '../../core/messages.ts';
import { isUnder } from '../../core/paths.ts';
import { putNotice } from '../../mailbox/mailboxes.ts';
import { refusalByRule, rulingOn } from '../../tools/approval-policy.ts';
import type { Invocation } from '../../tools/tool.ts';
import { invocationOf } from '../../tools/toolbox.ts';
import type { AcpContext } from './context.ts';
import type { Transcriber } from './transcriber.ts';

/** "Always" is never chosen in place of "once": the agent would save it in its settings, and not ask again. */
export async function answerPermission(
  { toolCall, options }: RequestPermissionRequest,
  context: AcpContext,
  transcriber: Transcriber,
  signal: AbortSignal,
): Promise<RequestPermissionResponse> {
  let refusal: string | null = null;
  for (const call of await transcriber.recordAsked(toolCall)) refusal ??= await refusalOf(call, context, signal);
  // ACP's answer cannot carry the reason for a refusal, so the reason is sent as mail.
  if (refusal && !signal.aborted) await putNotice(context.deps.rollout, context.agent.address, refusal);
  const wanted: PermissionOptionKind = refusal ? 'reject_once' : 'allow_once';
  const chosen = signal.aborted ? undefined : options.find(({ kind }) => kind === wanted);
  return { outcome: chosen ? { outcome: 'selected', optionId: chosen.optionId } : { outcome: 'cancelled' } };
}

async function refusalOf(call: ToolCall, context: AcpContext, signal: AbortSignal): Promise<string | null> {
  const { agent, spec, port, deps } = context;
  const invocation = invocationOf(call);
  const {
    tool = call.name,
    action = call.name,
    input = parseJson(call.arguments, z.unknown()),
    command,
  } = invocation ?? {};
  const beyondRights = invocation && breachOfRights(invocation, context);
  if (beyondRights) return beyondRights;

  const ruling = rulingOn(invocation ?? { tool, input }, deps.policy, spec.workFolder);
  if (ruling?.effect === 'deny') return `\`${action}\`: ${refusalByRule(ruling)}`;
  if (ruling) {
    const { reason, atRisk } = ruling;
    await port.setState('await-approval');
    const denial = await port.approve({ callId: call.id, tool, input, action, reason, atRisk }, signal);
    await port.setState('act');
    if (denial) return `\`${action}\`: ${denial}`;
  }
  const event = { tool, command: command?.line, input, request: { callId: call.id, action } };
  const objection = await deps.hooks.runForTool('before_tool', agent, event, signal);
  return objection && `\`${action}\` was not run. ${objection}`;
}

/** Why the agent may not make this write, if it is read-only or the path is outside its folder. This holds on a host with no sandbox too. */
function breachOfRights(invocation: Invocation, { spec }: AcpContext): string | undefined {
  const write = invocation.writes();
  if (!write) return undefined;
  const { folder, writeRoot } = spec.workFolder;
  if (spec.readOnly.includes(governingTool(invocation.tool)))
    return `You have read-only access, so \`${invocation.action}\` was refused.`;
  const outside = writeRoot && invocation.paths.find((path) => !isUnder(posix.resolve(folder, path), writeRoot));
  return outside && `${outside} is outside your folder, ${folder}, so it was not changed.`;
}
