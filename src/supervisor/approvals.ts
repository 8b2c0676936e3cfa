import type { Settings } from '../config/schema.ts';
import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { WakingTimer } from '../core/waking-timer.ts';
import { approvalKey } from '../rollout/agent-facts.ts';
import type { ApprovalRequest, EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';

type Decision = Omit<EntryOf<'approval.decided'>, 'type' | 'id' | 'agent'>;

/** The one queue of requests for the user's approval, from agents at any depth. The queue itself is in the rollout. */
export class Approvals {
  /** Callers that wait for a decision, by the id of their request. */
  readonly #waiters = new Map<string, (decision: Promise<Decision>) => void>();

  constructor(
    private readonly rollout: Rollout,
    private readonly settings: Settings['approvals'],
    private readonly isAttended: boolean,
  ) {}

  /**
   * Resolves, once the decision is durable, with null if the call may run, and otherwise with what to tell the model.
   * An agent that asks again after a crash waits on its earlier request, or gets the earlier answer.
   */
  async request(agent: Address, request: ApprovalRequest, signal?: AbortSignal): Promise<string | null> {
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
    const timer = new WakingTimer(timeoutSeconds * 1000, () => deny('timeout'));
    const unhook = onAbort(signal, () => deny('interrupt'));
    try {
      return refusalOf(await decision, request, timeoutSeconds);
    } finally {
      timer.clear();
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
