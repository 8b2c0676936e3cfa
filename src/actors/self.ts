import type { ToolCall } from '../core/messages.ts';
import type { AgentEntry } from '../rollout/records.ts';
import type { Tool, ToolOutput } from '../tools/tool.ts';
import { toolsNamed } from '../tools/toolbox.ts';
import type { AgentPort, AgentSpec } from './port.ts';
import { Transcript } from './transcript.ts';

/** What an agent's steps work with. Nothing enters its transcript without being on record first. */
export class Self {
  readonly transcript = new Transcript();
  readonly tools: Tool[];

  private constructor(
    readonly spec: AgentSpec,
    readonly port: AgentPort,
  ) {
    this.tools = toolsNamed(spec.prefix.tools.map(({ name }) => name));
  }

  /** Every start is a replay. A new agent is one whose history is empty. */
  static async restore(spec: AgentSpec, port: AgentPort): Promise<Self> {
    const self = new Self(spec, port);
    for (const entry of await port.history()) self.transcript.apply(entry);
    return self;
  }

  async record(entry: AgentEntry): Promise<void> {
    this.transcript.apply(await this.port.record(entry));
  }

  /** For an entry that nothing waits on. If it cannot be recorded, neither can the next one that matters. */
  note(entry: AgentEntry): void {
    this.port.record(entry).catch(() => undefined);
  }

  async answer(call: ToolCall, output: ToolOutput): Promise<ToolOutput> {
    await this.record({ type: 'tool.result', agent: this.spec.address, callId: call.id, isError: false, ...output });
    return output;
  }

  async readMail(): Promise<boolean> {
    const content = await this.port.readMail();
    if (content) this.transcript.messages.push({ role: 'user', content });
    return content !== null;
  }
}
