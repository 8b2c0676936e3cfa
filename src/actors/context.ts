import { MCP } from '../context/roles.ts';
import { fallBackTo } from '../core/errors.ts';
import { text, type ReplyDraft, type ToolCall } from '../core/messages.ts';
import { withAfterword, type Outcome } from '../core/outcome.ts';
import type { AgentEntry } from '../rollout/records.ts';
import { mcpTool } from '../tools/extensions.ts';
import type { Tool, ToolOutput } from '../tools/tool.ts';
import { toolsNamed } from '../tools/toolbox.ts';
import type { Observation } from './machine.ts';
import type { AgentPort, AgentSpec } from './port.ts';
import { touchedPaths } from './touched-paths.ts';
import { Transcript } from './transcript.ts';

/** What an agent's steps work with. Nothing enters its transcript without being on record first. */
export class AgentContext {
  readonly transcript = new Transcript();
  readonly tools: Tool[];
  /** The reply that is arriving, until it is on record. */
  draft: ReplyDraft | undefined;
  /** Set when the user has asked for a compaction, until its next model call. */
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
    const { history, resumesFrom = history.length } = spec;
    for (const entry of history.slice(0, resumesFrom)) this.transcript.apply(entry);
    this.transcript.beginAssignment();
    for (const entry of history.slice(resumesFrom)) this.transcript.apply(entry);
  }

  async record(entry: AgentEntry): Promise<void> {
    this.transcript.apply((await this.port.record(entry)) ?? entry);
  }

  note(entry: AgentEntry): void {
    this.port.note(entry).catch(fallBackTo(undefined));
  }

  answer(call: ToolCall, output: ToolOutput): Promise<void> {
    const voidsReport = output.cutShort && this.transcript.calls.some(({ name }) => name === 'report');
    const content = voidsReport
      ? [...output.content, ...text('So a report of success in this reply does not count.')]
      : output.content;
    return this.record({
      type: 'tool.result',
      agent: this.spec.address,
      callId: call.id,
      isError: false,
      ...output,
      content,
    });
  }

  /** Mail can reopen an assignment after a report. A plain reply to that mail adds to the report, and cannot undo it. */
  standing(outcome: Outcome): Outcome {
    const { report } = this.transcript;
    if (!report || outcome.status !== 'done' || outcome.reported) return outcome;
    if (report.status === 'done') return { ...report, summary: `${report.summary}\n\n${outcome.summary}` };
    return withAfterword(report, outcome.summary);
  }

  refuse(call: ToolCall, reason: string): Promise<void> {
    return this.answer(call, { content: text(reason), isError: true, cutShort: true });
  }

  async observe(finishing: boolean): Promise<Observation> {
    // These are left when an agent has crashed for good, or in a reply that was cut off. No provider takes mail before them.
    for (const call of this.transcript.unanswered())
      await this.refuse(
        call,
        `Interrupted by a crash. It ${this.transcript.begun.has(call.id) ? 'may have' : 'has not'} run.`,
      );
    const { heard, calls } = this.transcript;
    const { prompts, ...situation } = await this.port.readMail({ finishing, heard, touched: touchedPaths(calls) });
    for (const prompt of prompts) this.transcript.apply(prompt);
    return { hasMail: prompts.length > 0, ...situation };
  }
}
