import * as z from 'zod';
import type { Hook, Settings } from '../config/schema.ts';
import { coversCall } from '../context/tool-names.ts';
import { expectedMessage } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs, shortened } from '../core/text.ts';
import { redacted, type Redact } from '../core/secrets.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';
import { alertOf, alertOfWait, factsOfEnd, type RunEnd, type LongWait } from './alerts.ts';
import { Notifier } from './notifier.ts';
import { hostOf, resolveWorkFolder, type ToolCaller } from './caller.ts';

const LONGEST_REASON = 4000;

const blockSchema = z.object({ decision: z.literal('block'), reason: z.string().default('') });

type Event = keyof Settings['hooks'];

interface HookResult {
  printed: string;
  objection?: string;
}

export interface HookDeps {
  hooks: Settings['hooks'];
  session: string;
  project: string;
  state: SessionState;
  api: HostApi;
  redact: Redact;
  warn: (message: string) => void;
}

/** Runs the user's hooks. They have the user's own rights, so they start in the project, and never in a worker's worktree. */
export class Hooks {
  /** What the `session_start` hooks printed. */
  startOutput = '';
  #background: Promise<unknown> = Promise.resolve();
  readonly #notifier: Notifier;
  /** The subjects of the waits that the user has been told of, and that go on. */
  readonly #waits = new Set<string>();

  constructor(private readonly deps: HookDeps) {
    this.#notifier = new Notifier(deps.hooks, deps.warn, async (...call) => {
      const { objection } = await this.#runOne(...call);
      return objection && deps.redact(objection);
    });
  }

  /** Whether a user's hook may be the next thing to run after a model's reply, which must then be on disk first. */
  get mayRunAfterReply(): boolean {
    return this.deps.hooks.before_tool.length + this.deps.hooks.agent_end.length > 0;
  }

  async sessionStarts(resumed: boolean, signal?: AbortSignal): Promise<void> {
    const { printed, objection } = await this.#run('session_start', { resumed }, signal);
    if (objection) this.deps.warn(objection);
    this.startOutput = paragraphs(printed, objection);
  }

  /** Resolves with what a hook objects to, or null. */
  async runForTool(
    event: 'before_tool' | 'after_tool',
    agent: ToolCaller,
    call: { tool: string; command?: string },
    signal?: AbortSignal,
  ): Promise<string | null> {
    const applies = ({ tools = [] }: Hook): boolean => coversCall(tools, call);
    return (await this.#run(event, { ...describeAgent(agent), ...call }, signal, applies)).objection ?? null;
  }

  async agentEnds(agent: ToolCaller, outcome: Outcome, signal?: AbortSignal): Promise<string | undefined> {
    return (await this.#run('agent_end', { ...describeAgent(agent), ...outcome }, signal)).objection;
  }

  /** Runs the `task_end` hooks in the background, one task at a time. Only the end of the session waits for them. */
  taskEnded({ task, status, summary, commit, branch, error }: RecordOf<'task.ended'>): void {
    this.#background = this.#background.then(async () => {
      const { objection } = await this.#run('task_end', { task, status, summary, commit, branch, error });
      if (objection) this.deps.warn(objection);
    });
  }

  settled(): Promise<unknown> {
    return this.#background;
  }

  /** Runs the `attention` hooks in the background, if a new record needs a person. */
  alertFor(record: RolloutRecord): void {
    const { state } = this.deps;
    // A record of a fleet may come when its wait is over.
    if (record.type === 'outage.began' && state.outages.has(record.subject)) this.waitBegan(record);
    if (record.type === 'outage.ended') this.waitEnded(record.subject);
    const alert = alertOf(record, state);
    if (alert) this.#notifier.alert(alert);
  }

  /** Tells of a long wait, once until it has ended. Call it directly if a full disk lets nothing be recorded. */
  waitBegan(wait: LongWait): void {
    if (this.#waits.has(wait.subject)) return;
    this.#waits.add(wait.subject);
    this.#notifier.alert(alertOfWait(redacted(wait, this.deps.redact), this.deps.state));
  }

  waitEnded(subject: string): void {
    this.#waits.delete(subject);
  }

  /** Waits, for a bounded time, for the `attention` hooks of a process that leaves a run which goes on. */
  finishAlerts(): Promise<void> {
    return this.#notifier.finishAlerts();
  }

  /** Runs the `session_end` hooks. Nothing can be recorded by then, so failures go in the result's `warnings`. */
  async sessionEnded<End extends RunEnd>(end: End): Promise<End & { warnings?: string[] }> {
    const warnings = await this.#notifier.end(factsOfEnd(redacted(end, this.deps.redact), this.deps.state));
    return warnings.length > 0 ? { ...end, warnings } : end;
  }

  /** Turns off `attention` and `session_end`, for a session that is not a run of the user's, such as a rehearsal. */
  mute(): void {
    this.#notifier.isMuted = true;
  }

  /** Runs hooks in order until one objects. A hook that cannot run counts as objecting, so that a broken guard lets nothing through. */
  async #run(
    event: Event,
    facts: object,
    signal?: AbortSignal,
    applies: (hook: Hook) => boolean = () => true,
  ): Promise<HookResult> {
    let printed = '';
    for (const hook of this.deps.hooks[event].filter(applies)) {
      const result = await this.#runOne(hook, event, facts, signal);
      if (result.objection) return { printed, objection: `The ${event} hook \`${hook.command}\` ${result.objection}` };
      printed = paragraphs(printed, result.printed);
    }
    return { printed };
  }

  /** Runs one hook. An objection is the rest of a sentence that starts with the hook's name. */
  async #runOne(hook: Hook, event: Event, facts: object, signal?: AbortSignal): Promise<HookResult> {
    const { session, project: cwd, api, redact } = this.deps;
    const { command, timeout_seconds: timeoutSeconds } = hook;
    const stdin = `${redact(JSON.stringify({ event, session, project: cwd, ...facts }))}\n`;
    const objects = (how: string, reason = ''): HookResult => ({
      printed: '',
      objection: `${how}${reason.trim() ? `: ${shortened(reason.trim(), LONGEST_REASON)}` : '.'}`,
    });
    const result = await api
      .exec({ argv: ['sh', '-c', command], cwd, stdin, timeoutSeconds }, signal)
      .catch(expectedMessage);
    if (typeof result === 'string') return objects('could not run', result);
    const { ending, exitCode, stdout, stderr } = result;
    if (ending !== 'exited')
      return objects(ending === 'timeout' ? `timed out after ${timeoutSeconds} s` : 'was interrupted');
    const block = parseJson(stdout, blockSchema);
    if (block || exitCode !== 0) return objects('objects', block?.reason ?? `${stderr}\n${stdout}`);
    return { printed: stdout.trim() };
  }
}

function describeAgent(agent: ToolCaller): object {
  const { folder } = resolveWorkFolder(agent).workFolder;
  return { agent: agent.address, role: agent.role.name, host: hostOf(agent), folder };
}
