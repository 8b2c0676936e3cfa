import type { Settings } from '../config/schema.ts';
import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { WakingTimer } from '../core/waking-timer.ts';
import { approvalKey } from '../rollout/agent-facts.ts';
import type { ApprovalRequest, EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';

/** A viewer of the session polls several times a second, so one that has not polled for this long has left. */
const VIEWER_GAP_MS = 5000;

type Decision = Omit<EntryOf<'approval.decided'>, 'type' | 'id' | 'agent'>;

/** What approvals use only in a chat: the commands that the user always allows, and the uncommitted files that a call could destroy. */
export interface Consent {
  isAlwaysAllowed(start: string): boolean;
  allowAlways(start: string): void;
  /** The changed files at `paths`, other than new ones that were made after the time `since`. */
  uncommittedAmong(paths: string[], since: number): Promise<string[]>;
}

/** The one queue of requests for the user's approval, from agents at any depth. The queue itself is in the rollout. */
export class Approvals {
  /** Callers that wait for a decision, by the id of their request. */
  readonly #waiters = new Map<string, (decision: Promise<Decision>) => void>();
  #lastViewed = -Infinity;
  #lastMessage = Date.now();

  constructor(
    private readonly rollout: Rollout,
    private readonly settings: Settings['approvals'],
    private readonly isAttended: boolean,
    private readonly chat?: Consent,
  ) {}

  /** Notes that a person has the session on their screen. A request's timeout runs only from when they leave. */
  noteViewer(): void {
    this.#lastViewed = performance.now();
  }

  noteMessage(): void {
    this.#lastMessage = Date.now();
  }

  /**
   * Resolves, once the decision is durable, with null if the call may run, and otherwise with what to tell the model.
   * An agent that asks again after a crash waits on its earlier request, or gets the earlier answer.
   */
  async request(agent: Address, { atRisk, ...request }: ApprovalRequest, signal?: AbortSignal): Promise<string | null> {
    const wasAsked = this.rollout.state.agent(agent).approvals.has(approvalKey(request));
    if (wasAsked || !this.chat) return this.#ask(agent, request, signal);
    if (request.always && this.chat.isAlwaysAllowed(request.always)) return null;
    if (!atRisk) return this.#ask(agent, request, signal);
    const files = await this.chat.uncommittedAmong(atRisk, this.#lastMessage);
    return files.length > 0
      ? this.#ask(agent, { ...request, reason: `${request.reason} in ${someOf(files)}` }, signal)
      : null;
  }

  async #ask(agent: Address, request: ApprovalRequest, signal?: AbortSignal): Promise<string | null> {
    const { unattended, timeout_seconds: timeoutSeconds } = this.settings;
    const canAsk = this.isAttended || unattended === 'wait';
    const earlier = this.rollout.state.agent(agent).approvals.get(approvalKey(request));
    if (earlier?.decision && earlier.decision.by !== 'interrupt') {
      await this.rollout.synced();
      return refusalOf(earlier.decision, request, timeoutSeconds);
    }
    const open = earlier?.decision ? undefined : earlier?.request;
    const { id = String(this.rollout.state.approvals.size + 1), waits = canAsk } = open ?? {};
    if (!open) this.rollout.appendNoWait({ type: 'approval.requested', id, agent, ...request, waits });

    const decision = new Promise<Decision>((resolve) => this.#waiters.set(id, resolve));
    const deny = (by: Decision['by']): void => {
      if (this.#waiters.has(id)) void this.#decide(id, agent, { allowed: false, by });
    };
    if (!waits) deny('policy');
    const expire = (): void => {
      const msLeft = this.#lastViewed + Math.max(timeoutSeconds * 1000, VIEWER_GAP_MS) - performance.now();
      if (msLeft > 0) timer = new WakingTimer(msLeft, expire);
      else deny('timeout');
    };
    // A chat's request has no timeout: the chat ends when its user leaves, so someone is always there to answer.
    let timer = this.chat ? undefined : new WakingTimer(timeoutSeconds * 1000, expire);
    const unhook = onAbort(signal, () => deny('interrupt'));
    try {
      return refusalOf(await decision, request, timeoutSeconds);
    } finally {
      timer?.clear();
      unhook();
    }
  }

  /** Answers one request, or with no id all of them. Resolves with the ids, once the answers are durable. */
  async answer(id: string | undefined, allowed: boolean, reason?: string): Promise<string[]> {
    const chosen = requestsToAnswer(this.rollout.state, id);
    const decision: Decision = { allowed, by: 'user', reason };
    await Promise.all(chosen.map((request) => this.#decide(request.id, request.agent, decision)));
    return chosen.map((request) => request.id);
  }

  /** Approves as `answer` does, and from now on every command that starts as these do. */
  async allowAlways(id: string | undefined): Promise<string[]> {
    const chosen = requestsToAnswer(this.rollout.state, id);
    const other = chosen.find(({ always }) => !always);
    if (other) {
      const hint = 'That is only for one plain command that asks to leave the sandbox. Approve it once.';
      throw new MycoError('UsageInvalid', `Request ${other.id} cannot be allowed for good.`, { hint });
    }
    for (const start of new Set(chosen.flatMap(({ always }) => always ?? []))) this.chat?.allowAlways(start);
    return this.answer(id, true);
  }

  #decide(id: string, agent: Address, decision: Decision): Promise<Decision> {
    const recorded = this.rollout.append({ type: 'approval.decided', id, agent, ...decision });
    this.#waiters.get(id)?.(recorded);
    this.#waiters.delete(id);
    return recorded;
  }
}

/** The pending request with this id, or with no id every pending request. */
export function requestsToAnswer(state: SessionState, id: string | undefined): EntryOf<'approval.requested'>[] {
  const waiting = state.pendingApprovals().map(({ request }) => request);
  const chosen = waiting.filter((request) => id === undefined || request.id === id);
  if (id !== undefined && chosen.length === 0) {
    const ids = waiting.map((request) => request.id).join(', ');
    const others = ids ? `Those waiting are ${ids}.` : 'None is waiting.';
    const hint = 'It may have been answered, withdrawn or timed out. `myco approve` lists what is waiting.';
    throw new MycoError('UsageInvalid', `No request "${id}" is waiting for approval. ${others}`, { hint });
  }
  return chosen;
}

function refusalOf({ allowed, by, reason }: Decision, request: ApprovalRequest, timeoutSeconds: number): string | null {
  if (allowed) return null;
  if (by === 'interrupt') return 'Interrupted while it waited for approval. It was not run.';
  const why = {
    user: 'the user denied it',
    policy: 'no one is there to give it',
    timeout: `the request timed out after ${timeoutSeconds} s`,
  }[by];
  const next = reason ? `Their reason: ${reason}` : 'Do not try to get the same effect another way.';
  return `Denied, and not run. It needs approval because ${request.reason}, and ${why}. ${next}`;
}
