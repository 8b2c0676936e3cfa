import type * as acp from '@agentclientprotocol/sdk';
import type { SessionEvent } from '../../src/index.ts';
import { startOf } from '../../src/internal.ts';
import { explain } from '../output.ts';
import { progressLine } from '../tui/event-lines.ts';
import { oneLine } from '../tui/text.ts';
import { verbatimContent, type SendUpdate } from './updates.ts';

const MAX_LINES = 8;
const MAX_LINE_CHARS = 200;
const MAX_OUTCOME_CHARS = 4000;

/** Events that show a child at work. A child that mail wakes, or that goes on after a resume, has no new `agent.spawned`. */
const SIGNS_OF_WORK = new Set<SessionEvent['type']>(['agent.spawned', 'prompt', 'tool.intent']);

interface Child {
  toolCallId: string;
  /** The latest steps of the child and of all below it. */
  lines: string[];
  isChanged: boolean;
}

/** Shows each child of the root as one tool call, so that a plan of a thousand agents is no larger than one of two. */
export class ChildUpdates {
  readonly #atWork = new Map<string, Child>();

  constructor(private readonly send: SendUpdate) {}

  take(event: SessionEvent): void {
    const subject = 'agent' in event ? event.agent : 'task' in event ? event.task : undefined;
    const name = subject?.split('/')[1];
    if (!name) return;
    if (event.type === 'agent.ended' && subject === `/${name}`) {
      const { outcome } = event;
      if (outcome.status === 'done') this.#end(name, 'completed', outcome.summary);
      else this.#end(name, 'failed', explain(outcome.error));
      return;
    }
    const child = SIGNS_OF_WORK.has(event.type) ? this.#begin(name, event.seq) : this.#atWork.get(name);
    const line = event.type === 'tool.intent' ? `${event.agent.slice(1)}: ${event.action}` : progressLine(event, false);
    if (!child || !line || event.type === 'approval.requested') return;
    child.lines = [...child.lines, oneLine(line, MAX_LINE_CHARS)].slice(-MAX_LINES);
    child.isChanged = true;
  }

  /** Sends the steps that are new. */
  flush(): void {
    for (const child of this.#atWork.values()) {
      if (!child.isChanged) continue;
      child.isChanged = false;
      const content = [verbatimContent(child.lines.join('\n'))];
      this.send({ sessionUpdate: 'tool_call_update', toolCallId: child.toolCallId, content });
    }
  }

  failUnfinished(): void {
    for (const name of this.#atWork.keys()) this.#end(name, 'failed', 'The session has stopped.');
  }

  #begin(name: string, seq: number): Child {
    const known = this.#atWork.get(name);
    if (known) return known;
    const child = { toolCallId: `${seq}-agent`, lines: [], isChanged: false };
    this.#atWork.set(name, child);
    this.send({
      sessionUpdate: 'tool_call',
      toolCallId: child.toolCallId,
      title: `Agent /${name}`,
      kind: 'other',
      status: 'in_progress',
    });
    return child;
  }

  #end(name: string, status: acp.ToolCallStatus, outcome: string): void {
    const child = this.#atWork.get(name);
    if (!child) return;
    this.#atWork.delete(name);
    const texts = [child.lines.join('\n'), startOf(outcome, MAX_OUTCOME_CHARS)].filter(Boolean);
    this.send({
      sessionUpdate: 'tool_call_update',
      toolCallId: child.toolCallId,
      status,
      content: texts.map(verbatimContent),
    });
  }
}
