import type { BudgetRequest, Spend, Grant } from '../protocol.ts';

/** While the free budget is at least this many times a request, twice the request is granted, so that the task asks less often. */
const DOUBLE_GRANT_RATIO = 16;

/** The budget held by the latest attempt at one task. */
interface Account extends Grant {
  /** The amount requested. Set only while the request waits for a grant. */
  neededUsd?: number;
  /** Whether the attempt's last request was granted money, some of which it may still give back. */
  isSpending: boolean;
}

/**
 * The budget of a fleet run. Money is granted before it is spent, and whatever a lost attempt
 * held counts as spent, so the limit holds even when fleet workers die.
 */
export class RunBudget {
  /** By task id. Accounts that are waiting for a grant are in the order of their requests. */
  readonly #accounts = new Map<string, Account>();

  constructor(
    private limitUsd: number,
    /** The total spent by attempts that have ended. */
    public spentUsd: number,
  ) {}

  open(task: string): void {
    this.#accounts.set(task, { epoch: 0, serial: 0, usd: 0, isSpending: false });
  }

  receiveRequest({ task, epoch, serial, usd, neededUsd }: BudgetRequest): void {
    const account = this.#accounts.get(task);
    if (!account || epoch < account.epoch || (epoch === account.epoch && serial <= account.serial)) return;
    if (epoch > account.epoch) this.spentUsd += account.usd;
    this.#accounts.delete(task);
    this.#accounts.set(task, { epoch, serial, usd, neededUsd, isSpending: false });
    this.#grantWaiting();
  }

  grantOf(task: string): Grant | undefined {
    const account = this.#accounts.get(task);
    return account?.neededUsd === undefined ? account : undefined;
  }

  close(task: string, spend: Spend | undefined): void {
    const account = this.#accounts.get(task);
    this.spentUsd += (spend?.usd ?? 0) + (account && account.epoch !== spend?.epoch ? account.usd : 0);
    this.#accounts.delete(task);
    this.#grantWaiting();
  }

  setLimit(usd: number): void {
    this.limitUsd = usd;
    this.#grantWaiting();
  }

  /** Grants the waiting requests. A request for more than is free gets what is left, but only once no other attempt can give any back. */
  #grantWaiting(): void {
    const accounts = [...this.#accounts.values()];
    let freeUsd = accounts.reduce((left, { usd }) => left - usd, this.limitUsd - this.spentUsd);
    let mayGetMore = accounts.some(({ isSpending }) => isSpending);
    for (const account of accounts) {
      const { neededUsd } = account;
      if (neededUsd === undefined || (neededUsd > freeUsd && mayGetMore)) continue;
      const usd = freeUsd >= DOUBLE_GRANT_RATIO * neededUsd ? 2 * neededUsd : Math.max(0, Math.min(neededUsd, freeUsd));
      Object.assign(account, { usd: account.usd + usd, neededUsd: undefined, isSpending: usd > 0 });
      freeUsd -= usd;
      mayGetMore ||= usd > 0;
    }
  }
}
