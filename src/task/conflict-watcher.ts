import { MYCO, type Address } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { WorkInProgress } from '../workspace/worktree/work-in-progress.ts';
import { conflictWarning } from './prompt.ts';

const INTERVAL_MS = 1500;
/** The most pairs of workers that one pass trial-merges. The rest wait for the next pass. */
const MOST_MERGES_PER_PASS = 20;

interface Worker {
  address: Address;
  wip: WorkInProgress;
  /** The paths whose conflicts this worker has been warned of. */
  warned: Set<string>;
  /** The paths that had changed at the last pass, and how many tool calls the worker had made by then. */
  listed?: { paths: string[] | undefined; toolCalls: number };
}

/** Trial-merges the work in progress of workers that share a destination, and warns those whose work will conflict. */
export class ConflictWatcher {
  readonly #workers = new Set<Worker>();
  readonly #warned = new Map<Address, Set<string>>();
  /** The pairs of snapshots that had been merged as of the last pass, and so need no merging again. */
  #mergedBefore = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly rollout: Rollout,
    private readonly mailboxes: Mailboxes,
    private readonly onFault: (error: unknown) => void,
  ) {}

  /** Starts watching a worker's files for conflicts. Returns a function that stops watching. */
  watch(address: Address, wip: WorkInProgress): () => void {
    const worker: Worker = {
      address,
      wip,
      listed: { paths: [], toolCalls: 0 },
      warned: this.#warned.get(address) ?? new Set<string>(),
    };
    this.#warned.set(address, worker.warned);
    this.#workers.add(worker);
    this.#schedule();
    return () => void this.#workers.delete(worker);
  }

  #schedule(): void {
    if (this.#timer || this.#workers.size < 2) return;
    this.#timer = setTimeout(() => {
      void this.#pass()
        .catch(this.onFault)
        .then(() => {
          this.#timer = undefined;
          this.#schedule();
        });
    }, INTERVAL_MS).unref();
  }

  async #pass(): Promise<void> {
    const workersByPath = new Map<string, Worker[]>();
    for (const worker of this.#workers.size < 2 ? [] : this.#workers) {
      if (!worker.wip.isHostUp) continue;
      for (const path of await this.#changedPaths(worker))
        workersByPath.set(path, [...(workersByPath.get(path) ?? []), worker]);
    }
    const contested = [...workersByPath].filter(
      ([path, workers]) => workers.length > 1 && workers.some(({ warned }) => !warned.has(path)),
    );

    const snapshots = new Map<Worker, string | undefined>();
    for (const worker of new Set(contested.flatMap(([, workers]) => workers))) {
      const paths = contested.filter(([, workers]) => workers.includes(worker)).map(([path]) => path);
      snapshots.set(worker, await undefinedOnFailure(worker.wip.snapshot(paths)));
    }

    const merged = new Set<string>();
    let merges = 0;
    for (const [path, workers] of contested) {
      for (const [a, b] of workers.flatMap((one, index) =>
        workers.slice(index + 1).map((other) => [one, other] as const),
      )) {
        const [ours, theirs] = [snapshots.get(a), snapshots.get(b)];
        const key = `${a.address} ${ours} ${b.address} ${theirs}`;
        if (!ours || !theirs || merged.has(key) || (a.warned.has(path) && b.warned.has(path))) continue;
        if (!this.#mergedBefore.has(key) && ++merges > MOST_MERGES_PER_PASS) continue;
        if (!this.#mergedBefore.has(key)) await this.#merge(a, ours, b, theirs);
        merged.add(key);
      }
    }
    this.#mergedBefore = merged;
  }

  /** The paths that a worker has changed. Listing them reads the whole worktree, so the last list is reused if the worker has run nothing since. */
  async #changedPaths(worker: Worker): Promise<string[]> {
    const { toolCalls, calls: running, jobs, usage, subtreeUsage } = this.rollout.state.agent(worker.address);
    const isIdle = running.size + jobs.size === 0 && subtreeUsage.outputTokens === usage.outputTokens;
    if (isIdle && worker.listed?.toolCalls === toolCalls && worker.listed.paths) return worker.listed.paths;
    const paths = await undefinedOnFailure(worker.wip.changedPaths());
    worker.listed = isIdle ? { paths, toolCalls } : undefined;
    return paths ?? [];
  }

  async #merge(a: Worker, ours: string, b: Worker, theirs: string): Promise<void> {
    for (const conflict of (await undefinedOnFailure(a.wip.conflictsWith(ours, b.wip, theirs))) ?? []) {
      const { path } = conflict;
      if (!this.#workers.has(a) || !this.#workers.has(b) || (a.warned.has(path) && b.warned.has(path))) continue;
      this.rollout.notify(
        'info',
        `${a.address} and ${b.address} are heading for a conflict in ${path}. Both are told.`,
      );
      const warnings = [
        [a, conflictWarning(b.address, conflict)],
        [b, conflictWarning(a.address, { path, ours: conflict.theirs, theirs: conflict.ours })],
      ] as const;
      for (const [{ warned }] of warnings) warned.add(path);
      await Promise.all(
        warnings.map(([{ address: to }, content]) =>
          undefinedOnFailure(this.mailboxes.put({ to, from: MYCO, kind: 'notice', content })),
        ),
      );
    }
  }
}

/** Turns a failure into undefined. git can fail because the worker changes files, or ends, at that moment, and the next pass tries again. */
function undefinedOnFailure<T>(look: Promise<T>): Promise<T | undefined> {
  return look.catch(fallBackTo(undefined));
}
