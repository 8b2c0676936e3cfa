import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { ApprovalRequest, EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

type Decision = Omit<EntryOf<'approval.decided'>, 'type' | 'id' | 'agent'>;

export interface ApprovalTerms {
  /** False when no one is there to ask, and the config says not to wait for someone. */
  canAsk: boolean;
  timeoutSeconds: number;
}

/** The one queue of requests for the user's approval, from agents at any depth. */
export class Approvals {
  readonly #pending = new Map<string, (decision: Decision) => Promise<unknown>>();
  /** By agent and call, so that an agent which restarts is not asked again. */
  readonly #answered = new Map<string, string | null>();
  #count = 0;

  constructor(
    private readonly rollout: Rollout,
    private readonly terms: ApprovalTerms,
  ) {}

  /** Resolves, once the decision is durable, with null if the call may run, and otherwise with what to tell the model. */
  async request(agent: Address, request: ApprovalRequest, signal?: AbortSignal): Promise<string | null> {
    const { canAsk, timeoutSeconds } = this.terms;
    const call = `${agent} ${request.callId ?? request.action}`;
    const answered = this.#answered.get(call);
    if (answered !== undefined) return answered;
    const id = String(++this.#count);
    this.rollout.note({ type: 'approval.requested', id, agent, ...request, waits: canAsk });
    const decision = new Promise<Decision>((resolve) => {
      this.#pending.set(id, (made) => {
        this.#pending.delete(id);
        const recorded = this.rollout.append({ type: 'approval.decided', id, agent, ...made });
        resolve(recorded);
        return recorded;
      });
    });
    const deny = (by: Decision['by']): void => void this.#pending.get(id)?.({ allowed: false, by });
    if (!canAsk) deny('policy');
    const timer = setTimeout(deny, timeoutSeconds * 1000, 'timeout');
    const unhook = onAbort(signal, () => deny('interrupt'));
    try {
      const made = await decision;
      const refusal = refusalOf(made, request, timeoutSeconds);
      if (made.by !== 'interrupt') this.#answered.set(call, refusal);
      return refusal;
    } finally {
      clearTimeout(timer);
      unhook();
    }
  }

  /** Answers one request, or with no id all of them. Resolves with the ids, once the answers are durable. */
  async answer(id: string | undefined, allowed: boolean, reason?: string): Promise<string[]> {
    const waiting = [...this.#pending.keys()];
    if (id !== undefined && !waiting.includes(id)) {
      const others = waiting.length > 0 ? `Those waiting are ${waiting.join(', ')}.` : 'None is waiting.';
      const hint = 'It may have been answered, withdrawn or timed out. `myco approve` lists what is waiting.';
      throw new MycoError('UsageInvalid', `No request "${id}" is waiting for approval. ${others}`, { hint });
    }
    const ids = id === undefined ? waiting : [id];
    await Promise.all(ids.map(async (each) => this.#pending.get(each)?.({ allowed, by: 'user', reason })));
    return ids;
  }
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
