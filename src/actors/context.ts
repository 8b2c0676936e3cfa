import { MCP } from '../context/roles.ts';
import type { MycoError } from '../core/errors.ts';
import { text, type ReplyDraft, type ToolCall } from '../core/messages.ts';
import type { AgentEntry } from '../rollout/records.ts';
import { mcpTool } from '../tools/extensions.ts';
import type { Invocation, Tool, ToolOutput } from '../tools/tool.ts';
import { toolsNamed } from '../tools/toolbox.ts';
import type { Observation } from './machine.ts';
import type { AgentPort, AgentSpec } from './agent-port-contract.ts';
import { touchedPaths } from './touched-paths.ts';
import { Transcript } from './transcript.ts';

/** The state that an agent's steps share. Nothing enters the transcript before it is recorded. */
export class AgentContext {
  readonly transcript: Transcript;
  readonly tools: Tool[];
  /** What each call of the last reply was understood as, or why it cannot run. */
  readonly invocations = new Map<ToolCall, Invocation | MycoError>();
  /** The reply that is arriving, until it is recorded. */
  draft: ReplyDraft | undefined;
  /** Whether anyone subscribes to the reply as it arrives. */
  isStreaming = false;
  /** Set from when the user asks for a compaction until the next model call. */
  compactionWanted: { focus?: string } | undefined;

  constructor(
    readonly spec: AgentSpec,
    readonly port: AgentPort,
  ) {
    const { tools } = spec.prefix;
    this.tools = [
      ...toolsNamed(tools.map(({ name }) => name)),
      ...tools.filter(({ name }) => name.startsWith(MCP)).map(mcpTool),
    ];
    this.transcript = Transcript.replay(spec);
  }

  async record(entry: AgentEntry): Promise<void> {
    this.transcript.apply((await this.port.record(entry)) ?? entry);
  }

  answer(call: ToolCall, output: ToolOutput): Promise<void> {
    const voidsReport = output.cutShort && this.transcript.calls.some(({ name }) => name === 'report');
    const content = voidsReport
      ? [...output.content, ...text('So a report of success in this reply does not count.')]
      : output.content;
    const agent = this.spec.address;
    return this.record({ type: 'tool.result', agent, callId: call.id, isError: false, ...output, content });
  }

  refuse(call: ToolCall, reason: string): Promise<void> {
    return this.answer(call, { content: text(reason), isError: true, cutShort: true });
  }

  async observe(finishing: boolean): Promise<Observation> {
    // Calls are left unanswered when an agent runs out of restarts, or a reply is cut off. Providers want their results before any mail.
    const { transcript } = this;
    for (const call of transcript.unanswered())
      await this.refuse(
        call,
        `Interrupted by a crash. It ${transcript.begun.has(call.id) ? 'may have' : 'has not'} run.`,
      );
    this.invocations.clear();
    const { heard, calls } = transcript;
    const { prompts, ...situation } = await this.port.readMail({ finishing, heard, touched: touchedPaths(calls) });
    for (const prompt of prompts) this.transcript.apply(prompt);
    return { hasMail: prompts.length > 0, ...situation };
  }
}
