import { isWithin, MYCO, parentOf, USER, type Address } from '../core/address.ts';
import { startOf } from '../core/cuts.ts';
import type { Evidence } from '../core/evidence.ts';
import { callsOf, textOf, type ToolCall } from '../core/messages.ts';
import { known } from '../rollout/facts-helpers.ts';
import { readHistory } from '../rollout/history.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import { SessionFold, type SessionState } from '../rollout/state.ts';
import { evidenceOf } from '../session/control/attention.ts';
import { taskGivenBy, writesLine, type Line } from './tool-calls.ts';
import { plannedTasksOf, tasksCheckedBy } from './planned-tasks.ts';

/** How much of a steer is looked for in a task's prompt, which may have shortened it. */
const QUOTED_CHARACTERS = 200;

export interface Author {
  path: Address;
  role: string;
  /** Null if no model was called, as for a `run` task. */
  model: string | null;
  /** The text of the agent's task, or what the agent's parent asked of it. */
  brief: string;
}

interface PassedGate extends Pick<RecordOf<'check'>, 'stage' | 'command' | 'seconds'> {
  /** The task whose gate passed: the line's task, or an outer task that its work was merged into. */
  task: Address;
}

/** What a rollout says of the task behind a line. */
export interface LineOrigin {
  title: string;
  summary: string | null;
  attempts: number;
  /** The command of a `run` task. */
  run: string | null;
  /** The task commit that myco made, which a rebase or a squash may since have replaced. */
  mergedAs: string | null;
  agent: Author;
  /** The worker's descendant that made the edit, if a tool call shows that one did. */
  editor: Author | null;
  /** The user's steers to the worker or its descendants, and the steers quoted in its prompt. `agent` is the recipient. */
  steering: { agent: Address; text: string }[];
  gated: boolean;
  /** The gates that passed on the version of the work that merged. */
  gates: PassedGate[];
  /** What each check found about the task's work, including the checks that did not run. */
  evidence: Evidence[];
}

/** Replays a session to find how `task` came to write `line`. Resolves with undefined if the session has no such task. */
export async function traceLine(sessionFolder: string, task: Address, line: Line): Promise<LineOrigin | undefined> {
  const state = new SessionFold();
  const tracer = new LineTracer(state, task, line);
  await readHistory(sessionFolder, { state, visit: (record) => tracer.follow(record) });
  return state.tasks.has(task) && state.agents.has(task) ? tracer.origin() : undefined;
}

/** Collects, during a replay, what the records say about one line of one task. */
class LineTracer {
  /** The last reply of the task's agent, of its parent and of each of its descendants. */
  readonly #lastReplies = new Map<Address, { model: string; calls: ToolCall[] }>();
  readonly #assignments = new Map<Address, string>();
  readonly #edits: { agent: Address; model: string }[] = [];
  readonly #steering: LineOrigin['steering'] = [];
  #prompt: string | undefined;
  #gates: PassedGate[] = [];

  constructor(
    private readonly state: SessionState,
    private readonly task: Address,
    private readonly line: Line,
  ) {}

  follow(record: RolloutRecord): void {
    if (record.type === 'check') this.#noteCheck(record);
    // Forget the task's earlier gates: in any phase but `merge`, its work is about to change or to be checked again.
    if (record.type === 'task.phase' && record.phase !== 'merge')
      this.#gates = this.#gates.filter(({ task }) => task !== record.task);
    // Nothing that is said or done after the merge can be in the line.
    if (this.state.tasks.get(this.task)?.mergedAs) return;

    if (record.type === 'mail') this.#noteMail(record);
    if (record.type === 'tool.result') this.#noteResult(record);
    if (record.type === 'reply' && (isWithin(record.agent, this.task) || record.agent === parentOf(this.task)))
      this.#lastReplies.set(record.agent, { model: record.model, calls: callsOf(record) });
  }

  origin(): LineOrigin {
    const facts = this.state.task(this.task);
    const { title, attempts, gated, ending, submission, mergedAs = null } = facts;
    const { spec } = known(plannedTasksOf(this.state), this.task);
    const edit = this.#edits.findLast(({ agent }) => this.#wasMerged(agent));
    const isOwn = edit?.agent === this.task;
    const agent = this.#author(this.task, (isOwn ? edit : this.#lastReplies.get(this.task))?.model);
    return {
      title,
      summary: ending?.summary ?? submission?.summary ?? null,
      attempts,
      run: spec?.run ?? null,
      mergedAs,
      agent: spec ? { ...agent, brief: `${title}\n${spec.body}`.trim() } : agent,
      editor: edit && !isOwn ? this.#author(edit.agent, edit.model) : null,
      steering: this.#steeringReceived(),
      gated,
      gates: this.#gates,
      evidence: evidenceOf(facts),
    };
  }

  #noteCheck(check: RecordOf<'check'>): void {
    const { kind, passed, stage, command, seconds } = check;
    // At `fail-first` the gate ran without the task's code, and so says nothing for the line.
    if (kind !== 'gate' || !passed || stage === 'fail-first') return;
    for (const task of tasksCheckedBy(check))
      if (isWithin(this.task, task)) this.#gates.push({ task, stage, command, seconds });
  }

  #noteResult({ agent, callId, isError }: RecordOf<'tool.result'>): void {
    const reply = this.#lastReplies.get(agent);
    if (isError || !isWithin(agent, this.task)) return;
    if (reply?.calls.some((call) => call.id === callId && writesLine(call, this.line)))
      this.#edits.push({ agent, model: reply.model });
  }

  #noteMail({ from, to, kind, content, callId }: RecordOf<'mail'>): void {
    if (kind === 'message' && from === USER) this.#steering.push({ agent: to, text: textOf(content) });
    if (kind !== 'assignment' || !isWithin(to, this.task)) return;
    if (from === MYCO && to === this.task) this.#prompt ??= textOf(content);
    const spawn = this.#lastReplies.get(from)?.calls.find(({ id }) => id === callId);
    if (spawn) this.#assignments.set(to, taskGivenBy(spawn) ?? textOf(content));
  }

  /** The steers sent to the task's agents or quoted in its prompt, without repeats: a steer to a whole plan can arrive both ways. */
  #steeringReceived(): LineOrigin['steering'] {
    const direct = this.#steering.filter(({ agent }) => isWithin(agent, this.task));
    const passedOn = this.#steering.filter(({ agent, text }) =>
      this.#prompt?.includes(`${agent}: ${startOf(text, QUOTED_CHARACTERS)}`),
    );
    return [...new Map([...passedOn, ...direct].map((steer) => [steer.text, steer])).values()];
  }

  /** Whether an agent's edits reached the task. A reviewer's never do, nor those in a subtask that did not merge. */
  #wasMerged(agent: Address): boolean {
    for (let at: Address | null = agent; at !== null && at !== this.task; at = parentOf(at)) {
      if (this.state.agent(at).spawned.isReviewer) return false;
      if (this.state.tasks.has(at) && !this.state.task(at).mergedAs) return false;
    }
    return true;
  }

  #author(path: Address, model: string | undefined): Author {
    const { role } = this.state.agent(path).spawned;
    const brief = this.#assignments.get(path) ?? this.state.tasks.get(path)?.title ?? '';
    return { path, role, model: model ?? null, brief };
  }
}
