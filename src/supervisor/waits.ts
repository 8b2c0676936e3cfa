import { withController } from '../core/abort.ts';
import { text } from '../core/messages.ts';
import { MYCO, type Address } from '../core/address.ts';
import { fallBackTo, MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { WakingTimer } from '../core/waking-timer.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { SessionState } from '../rollout/state.ts';
import type { HostTools } from '../tool-runtime/host-tools.ts';
import type { WaitRequest } from '../tools/delegation-contract.ts';
import { findDeadlock, type Blockage } from './deadlock.ts';
import { statusLines } from './status-text.ts';
import { descendantsOf, type LiveAgent, type AgentRegistry } from './registry.ts';

/** How long a parent waits after one child's outcome for more, so that outcomes which arrive together cost one turn. */
const GATHER_MS = 150;

/** How long a final reply waits for a job, unless its agent has a task. Someone is waiting for that reply, and the job may be a server. */
const BRIEF_JOB_SECONDS = 30;

/** A call of the `wait` tool. */
type WaitCall = { targets: LiveAgent[]; until: Blockage['until']; isTimed: boolean; stop: AbortController };

/** Agents that are waiting for other agents, and the deadlocks among them. */
export class Waits {
  /** Each waiting agent's `wait` call. Null for an agent that gave a final reply, and so waits for any agent below it. */
  readonly #waits = new Map<LiveAgent, WaitCall | null>();
  /** The jobs that have outlasted a wait after a final reply, as a server does. No final reply waits for them again. */
  readonly #overdueJobs = new WeakSet<object>();

  constructor(
    private readonly registry: AgentRegistry,
    private readonly mailboxes: Mailboxes,
    private readonly state: SessionState,
    private readonly hostTools: Pick<HostTools, 'jobsOf'>,
    /** How long a task's worker that has ended its turn waits for a job. */
    private readonly jobSeconds: number,
  ) {}

  /** Whether a final reply of the agent would leave agents below it, or its jobs, at work. */
  hasWorkUnderWay(agent: LiveAgent): boolean {
    return agent.assignedBelow > 0 || this.#runningJobs(agent).length > 0;
  }

  /** Waits for mail, for an agent that gave a final reply while agents below it, or its jobs, still work. */
  async forMail(agent: LiveAgent, signal?: AbortSignal): Promise<void> {
    const hasMail = (): boolean => this.mailboxes.hasUnread(agent.address, 'message', 'outcome');
    const seconds = agent.hasOwnFolder ? this.jobSeconds : Math.min(this.jobSeconds, BRIEF_JOB_SECONDS);
    const timer = new WakingTimer(seconds * 1000, () => this.#stopWaitingForJobs(agent));
    await this.#wait(agent, null, () => hasMail() || !this.hasWorkUnderWay(agent), signal);
    timer.clear();
    await this.#awaitMoreOutcomes(agent);
  }

  /** Carries out the `wait` tool. */
  async forAgents(agent: LiveAgent, request: WaitRequest, signal?: AbortSignal): Promise<string> {
    const { agents: names = [], until = 'all', timeout_seconds: seconds } = request;
    const allJobs = this.hostTools.jobsOf(agent);
    const jobs = [...allJobs].filter(([id]) => names.length === 0 || names.includes(id));
    const named = names.filter((name) => !allJobs.has(name));
    const targets = names.length > 0 && named.length === 0 ? [] : this.#targetsOf(agent, named);
    if (targets.length === 0 && !jobs.some(([, { isAwaited }]) => isAwaited)) {
      if (names.length > 0) return `Nothing is running in ${names.join(', ')} any more.`;
      if (seconds === undefined) return 'No child or job of yours is running, so there is nothing to wait for.';
    }
    const hasEnded = (target: LiveAgent): boolean => !target.assignment;
    const isMet = (): boolean =>
      targets.length > 0 && (until === 'all' ? targets.every(hasEnded) : targets.some(hasEnded));

    const stoppedBy = await withController(signal, async (stop) => {
      const timer = seconds === undefined ? undefined : new WakingTimer(seconds * 1000, () => stop.abort());
      const call = { targets, until, isTimed: timer !== undefined, stop };
      await this.#wait(agent, call, () => isMet() || this.#hasMessage(agent), stop.signal);
      timer?.clear();
      return stop.signal.reason as unknown;
    });
    if (stoppedBy instanceof MycoError && stoppedBy.code === 'Deadlock') throw stoppedBy;
    if (isMet() && until === 'any') await this.#awaitMoreOutcomes(agent);

    const why = (): string => {
      if (signal?.aborted) return 'Interrupted.';
      if (isMet()) return 'The wait is over.';
      return stoppedBy ? `Timed out after ${seconds} s.` : 'You have mail.';
    };
    // The outcomes of the agent's own children are left out, since they come as mail.
    return [why(), ...statusLines(targets, this.state, (target) => target.parent !== agent)].join('\n');
  }

  #runningJobs(agent: LiveAgent): [string, object][] {
    return [...this.hostTools.jobsOf(agent)].filter(([, job]) => job.isAwaited && !this.#overdueJobs.has(job));
  }

  /** Lets a final reply end its agent although jobs still run. A task's worker is told first, since its work may depend on them. */
  #stopWaitingForJobs(agent: LiveAgent): void {
    const jobs = this.#runningJobs(agent);
    for (const [, job] of jobs) this.#overdueJobs.add(job);
    if (jobs.length > 0 && agent.hasOwnFolder) {
      const ids = jobs.map(([id]) => id).join(', ');
      const content = text(
        `After ${this.jobSeconds} s, ${ids} is still running. \`wait\` for it, or finish without it.`,
      );
      this.mailboxes.put({ to: agent.address, from: MYCO, kind: 'message', content }).catch(fallBackTo(undefined));
    }
    this.registry.changed();
  }

  #targetsOf(agent: LiveAgent, names: string[]): LiveAgent[] {
    const targets = [...new Set(names.map((name) => this.registry.find(name, agent.address)))];
    if (targets.includes(agent))
      throw new MycoError('Deadlock', 'You cannot wait for yourself: that would be a deadlock.');
    if (targets.length > 0) return targets;
    // A child whose outcome is still unread is a target too, or `until: 'any'` would miss a child that has just ended.
    const outcomes = this.mailboxes.unread(agent.address).filter(({ kind }) => kind === 'outcome');
    const senders = new Set(outcomes.map(({ from }) => from));
    return agent.children.filter((child) => child.assignment || senders.has(child.address));
  }

  async #wait(agent: LiveAgent, call: WaitCall | null, isOver: () => boolean, signal?: AbortSignal): Promise<void> {
    if (isOver()) return;
    this.#waits.set(agent, call);
    this.#breakDeadlocks(agent);
    await this.registry.until(isOver, signal);
    this.#waits.delete(agent);
  }

  /** Breaks each deadlock that `newcomer`'s wait has made by failing a `wait` tool call, whose result can tell the model why. */
  #breakDeadlocks(newcomer: LiveAgent): void {
    for (;;) {
      const stuck = findDeadlock(newcomer.address, (address) => this.#blockageOf(this.registry.get(address)));
      const stop = stuck.map((address) => this.#waits.get(this.registry.get(address))?.stop).find(Boolean);
      if (!stop) return;
      const message = `Deadlock: ${someOf(stuck, 10)} would wait on each other for ever. Send a message, or carry on without.`;
      stop.abort(new MycoError('Deadlock', message));
    }
  }

  #blockageOf(agent: LiveAgent): Blockage | undefined {
    const working = (agents: LiveAgent[]): Address[] =>
      agents.filter((other) => other.assignment).map(({ address }) => address);
    const call = this.#waits.get(agent);
    if (call === undefined) {
      const tasks = agent.blockedBy.map((address) => this.registry.get(address));
      return { on: working(agent.isRunningPlan ? [...tasks, ...agent.children] : tasks), until: 'all' };
    }
    if (this.#hasMessage(agent) || (!call && this.mailboxes.hasUnread(agent.address, 'outcome'))) return undefined;
    if (!call && this.#runningJobs(agent).length > 0) return undefined;
    if (!call) return { on: working(descendantsOf(agent)), until: 'any' };
    const { targets, until, isTimed, stop } = call;
    const on = working(targets);
    const canEnd = isTimed || stop.signal.aborted || (until === 'any' && on.length < targets.length);
    return canEnd ? undefined : { on, until };
  }

  async #awaitMoreOutcomes(agent: LiveAgent): Promise<void> {
    if (agent.assignedBelow === 0 || !this.mailboxes.hasUnread(agent.address, 'outcome')) return;
    const isOver = (): boolean => agent.assignedBelow === 0 || this.#hasMessage(agent);
    await this.registry.until(isOver, AbortSignal.timeout(GATHER_MS));
  }

  #hasMessage({ address }: LiveAgent): boolean {
    return this.mailboxes.hasUnread(address, 'message');
  }
}
