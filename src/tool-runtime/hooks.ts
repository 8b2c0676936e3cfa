import type { Hook, Settings } from '../config/schema.ts';
import type { ClaudeHook } from '../config/set-up/part.ts';
import { coversCall } from '../context/tool-names.ts';
import type { Address } from '../core/address.ts';
import { expectedMessage } from '../core/errors.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs, shortened } from '../core/text.ts';
import { redacted, type Redact } from '../core/secrets.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { ApprovalRequest, RecordOf, RolloutRecord } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';
import { alertOf, alertOfWait, factsOfEnd, type RunEnd, type LongWait } from './alerts.ts';
import { ClaudeHooks } from './claude-hooks/claude-hooks.ts';
import { readHookOutput, type HookOutput } from './claude-hooks/hook-output.ts';
import { inClaudeWords, type HookedCall } from './claude-hooks/tool-input.ts';
import { Notifier } from './notifier.ts';
import { hostOf, resolveWorkFolder, type ToolCaller } from './caller.ts';

const LONGEST_REASON = 4000;

type Event = keyof Settings['hooks'];

interface HookResult extends Omit<HookOutput, 'block'> {
  printed: string;
  objection?: string;
}

/** What a hook's answer can do to an agent. */
interface AgentControls {
  tell: (agent: Address, words: string) => Promise<unknown>;
  /** Resolves with null if the user allows the call, and otherwise with what to tell the model. */
  ask: (agent: Address, request: ApprovalRequest, signal?: AbortSignal) => Promise<string | null>;
  stop: (agent: Address, reason: string) => void;
}

export interface HookDeps {
  hooks: Settings['hooks'];
  /** The trusted hooks of Claude Code's settings, and what they need. */
  claude?: { hooks: ClaudeHook[]; transcript: string; userHome: string };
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
  /** Whether a chat's `/clear` is what starts the session, and what ends it. */
  readonly byClear = { starts: false, ends: false };
  readonly claude: ClaudeHooks;
  /** Set once the session has agents. */
  agents: AgentControls | undefined;
  #background: Promise<unknown> = Promise.resolve();
  readonly #notifier: Notifier;
  /** The subjects of the waits that the user has been told of, and that go on. */
  readonly #waits = new Set<string>();

  constructor(private readonly deps: HookDeps) {
    const { hooks = [], transcript = '', userHome = '' } = deps.claude ?? {};
    this.claude = new ClaudeHooks(hooks, { ...deps, transcript, userHome });
    this.#notifier = new Notifier(deps.hooks, deps.warn, async (...call) => {
      const { objection } = await this.#runOne(...call);
      return objection && deps.redact(objection);
    });
  }

  /** Whether a user's hook may be the next thing to run after a model's reply, which must then be on disk first. */
  get mayRunAfterReply(): boolean {
    return this.deps.hooks.before_tool.length + this.deps.hooks.agent_end.length > 0 || !this.claude.isEmpty;
  }

  /** Patterns for the tools that have hooks. */
  get hookedTools(): string[] {
    const { before_tool: before, after_tool: after } = this.deps.hooks;
    return this.claude.watchesTools ? ['*'] : [...before, ...after].flatMap(({ tools }) => tools);
  }

  async sessionStarts(resumed: boolean, signal?: AbortSignal): Promise<void> {
    const { printed, objection, context } = await this.#run('session_start', { resumed }, signal);
    if (objection) this.deps.warn(objection);
    const ofNew = this.byClear.starts ? 'clear' : 'startup';
    const ofClaude = this.#notifier.isMuted ? '' : await this.claude.sessionStarts(resumed ? 'resume' : ofNew, signal);
    this.startOutput = paragraphs(printed, context, objection, ofClaude);
  }

  /** Resolves with what a hook objects to, or null. */
  async runForTool(
    event: 'before_tool' | 'after_tool',
    agent: ToolCaller,
    { request, ...call }: HookedCall & { request?: Pick<ApprovalRequest, 'callId' | 'action'> },
    signal?: AbortSignal,
  ): Promise<string | null> {
    const applies = ({ tools = [] }: Hook): boolean => coversCall(tools, call);
    const where = describeAgent(agent);
    const own = await this.#run(event, { ...where, ...call, ...inClaudeWords(call, where.folder) }, signal, applies);
    const isBefore = event === 'before_tool';
    const other = own.objection ? {} : await this.claude[isBefore ? 'beforeTool' : 'afterTool'](agent, call, signal);
    const objection = own.objection ?? other.stop ?? other.block;
    if (own.stop !== undefined || other.stop) this.agents?.stop(agent.address, objection ?? '');
    const context = paragraphs(own.context, other.context);
    if (context) await this.agents?.tell(agent.address, `A hook adds: ${context}`);
    const ask = isBefore ? paragraphs(own.ask, other.ask) : '';
    if (objection || !ask) return objection ?? null;
    if (!request || !this.agents) return ask;
    const reason = ask.replace(/^The/, 'the').replace(/\.$/, '');
    return this.agents.ask(agent.address, { ...request, tool: call.tool, input: call.input, reason }, signal);
  }

  /** `hasGoneBack` says whether a hook has already sent the agent back to work. */
  async agentEnds(
    agent: ToolCaller,
    outcome: Outcome,
    hasGoneBack: boolean,
    signal?: AbortSignal,
  ): Promise<string | undefined> {
    const own = await this.#run(
      'agent_end',
      { ...describeAgent(agent), ...outcome, stop_hook_active: hasGoneBack },
      signal,
    );
    if (own.objection) return own.stop === undefined ? own.objection : undefined;
    const { block, stop } = await this.claude.agentEnds(agent, outcome, hasGoneBack, signal);
    if (stop) this.deps.warn(stop);
    return stop ? undefined : block;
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
    // A fleet's record may arrive after its outage has ended, and then needs no alert.
    if (record.type === 'outage.began' && state.outages.has(record.subject)) this.waitBegan(record);
    if (record.type === 'outage.ended') this.waitEnded(record.subject);
    const alert = alertOf(record, state);
    if (!alert) return;
    this.#notifier.alert(alert);
    if (!this.#notifier.isMuted) this.#background = Promise.all([this.#background, this.claude.notify(alert)]);
  }

  /** Sends the alert for a long wait, once for each wait. Call it directly if a full disk keeps the wait from being recorded. */
  waitBegan(wait: LongWait): void {
    if (this.#waits.has(wait.subject)) return;
    this.#waits.add(wait.subject);
    this.#notifier.alert(alertOfWait(redacted(wait, this.deps.redact), this.deps.state));
  }

  waitEnded(subject: string): void {
    this.#waits.delete(subject);
  }

  /** Waits a limited time for the queued `attention` hooks. For a process that detaches from a run without ending it. */
  finishAlerts(): Promise<void> {
    return this.#notifier.finishAlerts();
  }

  /** Runs the `session_end` hooks. Nothing can be recorded by then, so failures go in the result's `warnings`. */
  async sessionEnded<End extends RunEnd>(end: End): Promise<End & { warnings?: string[] }> {
    const warnings = await this.#notifier.end(factsOfEnd(redacted(end, this.deps.redact), this.deps.state));
    if (!this.#notifier.isMuted)
      warnings.push(...(await this.claude.sessionEnds(this.byClear.ends ? 'clear' : 'other')));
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
    const all: HookResult = { printed: '' };
    for (const hook of this.deps.hooks[event].filter(applies)) {
      const { printed, objection, stop, ask, context } = await this.#runOne(hook, event, facts, signal);
      const name = `The ${event} hook \`${hook.command}\``;
      if (objection) return { ...all, stop, objection: `${name} ${objection}` };
      if (ask !== undefined) all.ask = paragraphs(all.ask, `${name} asks${ask ? `: ${ask}` : '.'}`);
      all.printed = paragraphs(all.printed, printed);
      all.context = paragraphs(all.context, context);
    }
    return all;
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
      .exec({ argv: ['sh', '-c', command], cwd, env: { CLAUDE_PROJECT_DIR: cwd }, stdin, timeoutSeconds }, signal)
      .catch(expectedMessage);
    if (typeof result === 'string') return objects('could not run', result);
    const { ending, exitCode, stdout, stderr } = result;
    if (ending !== 'exited')
      return objects(ending === 'timeout' ? `timed out after ${timeoutSeconds} s` : 'was interrupted');
    const { block, stop, message, ...rest } = readHookOutput(stdout) ?? {};
    if (message) this.deps.warn(redact(message));
    if (stop !== undefined) return { ...objects('stops the work', stop), stop };
    if (block !== undefined || exitCode !== 0) return objects('objects', block ?? `${stderr}\n${stdout}`);
    return { ...rest, printed: rest.context ? '' : stdout.trim() };
  }
}

function describeAgent(agent: ToolCaller): Record<'agent' | 'role' | 'host' | 'folder', string> {
  const { folder } = resolveWorkFolder(agent).workFolder;
  return { agent: agent.address, role: agent.role.name, host: hostOf(agent), folder };
}
