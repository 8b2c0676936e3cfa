import type { BudgetRequest, Spend, Grant } from '../protocol.ts';

/** With this many times its need still free, a task is given twice that, so that it need not ask for each request. */
const PLENTY = 16;

/** Of the latest attempt at a task that has asked for money. */
interface Account extends Grant {
  /** Set while it waits. */
  neededUsd?: number;
  /** Whether it was given something, of which it may yet give some back. */
  isSpending: boolean;
}

/**
 * The budget of a run. Money is handed out before it is spent, and what an attempt still held when it was lost counts as spent,
 * so the total holds whichever machines die.
 */
export class RunBudget {
  /** Those that wait are in the order in which they asked. */
  readonly #accounts = new Map<string, Account>();

  constructor(
    private limitUsd: number,
    /** By attempts that are over. */
    public spentUsd: number,
  ) {}

  open(task: string): void {
    this.#accounts.set(task, { epoch: 0, serial: 0, usd: 0, isSpending: false });
  }

  hear({ task, epoch, serial, usd, neededUsd }: BudgetRequest): void {
    const account = this.#accounts.get(task);
    if (!account || epoch < account.epoch || (epoch === account.epoch && serial <= account.serial)) return;
    if (epoch > account.epoch) this.spentUsd += account.usd;
    this.#accounts.delete(task);
    this.#accounts.set(task, { epoch, serial, usd, neededUsd, isSpending: false });
    this.#share();
  }

  grantOf(task: string): Grant | undefined {
    const account = this.#accounts.get(task);
    return account?.neededUsd === undefined ? account : undefined;
  }

  close(task: string, bill: Spend | undefined): void {
    const account = this.#accounts.get(task);
    this.spentUsd += (bill?.usd ?? 0) + (account && account.epoch !== bill?.epoch ? account.usd : 0);
    this.#accounts.delete(task);
    this.#share();
  }

  setLimit(usd: number): void {
    this.limitUsd = usd;
    this.#share();
  }

  /** One that needs more than is free gets what there is, but only once no other can give any back. */
  #share(): void {
    const accounts = [...this.#accounts.values()];
    let freeUsd = accounts.reduce((left, { usd }) => left - usd, this.limitUsd - this.spentUsd);
    let mayGetMore = accounts.some(({ isSpending }) => isSpending);
    for (const account of accounts) {
      const { neededUsd } = account;
      if (neededUsd === undefined || (neededUsd > freeUsd && mayGetMore)) continue;
      const usd = freeUsd >= PLENTY * neededUsd ? 2 * neededUsd : Math.max(0, Math.min(neededUsd, freeUsd));
      Object.assign(account, { usd: account.usd + usd, neededUsd: undefined, isSpending: usd > 0 });
      freeUsd -= usd;
      mayGetMore ||= usd > 0;
    }
  }
}
