import { messageOf, MycoError, type ErrorCode } from '../core/errors.ts';
import { text, type ToolCall } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import type { Invocation, Tool, ToolOutput } from '../tools/tool.ts';
import type { Self } from './self.ts';

const LONGEST_ACTION = 200;

/** These mean that myco is broken, not the call, so they end the agent. */
const FATAL: ErrorCode[] = ['Internal', 'RolloutUnwritable'];

/** Runs the calls of one reply at once, except that each waits for the edits before it. Each gets exactly one result. */
export async function act(self: Self, calls: ToolCall[], signal: AbortSignal): Promise<Outcome | undefined> {
  let edits: Promise<unknown> = Promise.resolve();
  const running = calls.map((call) => {
    const tool = self.tools.find(({ name }) => name === call.name);
    const result = edits.then(async () => self.answer(call, await outputOf(self, call, tool, signal)));
    if (tool?.ordered) edits = result;
    return result;
  });
  const outcomes = (await Promise.all(running)).flatMap((output) => output.outcome ?? []);
  return outcomes.find(({ status }) => status !== 'done') ?? outcomes.at(-1);
}

async function outputOf(self: Self, call: ToolCall, tool: Tool | undefined, signal: AbortSignal): Promise<ToolOutput> {
  const { address: agent, place, toolLimits: limits } = self.spec;
  if (signal.aborted) return { content: text('Interrupted before it started.'), isError: true };
  try {
    const invocation = prepare(call, tool, self.tools);
    const action = invocation.action.slice(0, LONGEST_ACTION);
    await self.record({ type: 'tool.intent', agent, callId: call.id, tool: call.name, action });
    return await invocation.run({ agent, place, limits, host: self.port, stamps: self.transcript.stamps, signal });
  } catch (error) {
    if (!(error instanceof MycoError) || FATAL.includes(error.code)) throw error;
    const doubt = error.code === 'HostUnavailable' ? ' The call may have run in part: check before you repeat it.' : '';
    return { content: text(error.message + doubt), isError: true };
  }
}

function prepare(call: ToolCall, tool: Tool | undefined, tools: Tool[]): Invocation {
  if (!tool) {
    const names = tools.map(({ name }) => name).join(', ');
    throw new MycoError('ToolExecutionFailed', `Unknown tool "${call.name}". The tools are ${names}.`);
  }
  return tool.prepare(parseArguments(call));
}

function parseArguments(call: ToolCall): unknown {
  try {
    return JSON.parse(call.arguments.trim() || '{}');
  } catch (error) {
    throw new MycoError('ToolExecutionFailed', `The arguments are not valid JSON: ${messageOf(error)}`);
  }
}
