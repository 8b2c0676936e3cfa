import type { Hook, Settings } from '../config/schema.ts';
import { sharedController, waitAtMost } from '../core/abort.ts';

type Event = 'attention' | 'session_end';

/** Runs a hook, and resolves with how it failed, if it did. */
type RunHook = (hook: Hook, event: Event, facts: object, signal?: AbortSignal) => Promise<string | undefined>;

/** Runs the hooks that only tell someone. Each has a queue of its own, so one that hangs or fails holds up no other. */
export class Notifier {
  isMuted = false;
  readonly #queues = new Map<Hook, Promise<void>>();
  readonly #givenUp = sharedController();

  constructor(
    private readonly hooks: Pick<Settings['hooks'], Event>,
    private warn: (message: string) => void,
    private readonly runHook: RunHook,
  ) {}

  /** Starts the `attention` hooks. Each gets its alerts in order. */
  alert(facts: object): void {
    if (this.isMuted) return;
    const { signal } = this.#givenUp;
    for (const hook of this.hooks.attention) {
      const tell = async (): Promise<void> =>
        signal.aborted ? undefined : this.#tell(hook, 'attention', facts, signal);
      this.#queues.set(hook, (this.#queues.get(hook) ?? Promise.resolve()).then(tell));
    }
  }

  /** Gives each hook's queued alerts one timeout in all, and drops the rest. */
  async finishAlerts(): Promise<void> {
    await Promise.all([...this.#queues].map(([hook, queue]) => waitAtMost(hook.timeout_seconds * 1000, queue)));
    this.#givenUp.abort();
    await Promise.all(this.#queues.values());
  }

  /** Finishes the alerts, and then runs the `session_end` hooks. Resolves with what failed meanwhile. */
  async end(facts: object): Promise<string[]> {
    if (this.isMuted) return [];
    const warnings = new Set<string>();
    this.warn = (message) => void warnings.add(message);
    await this.finishAlerts();
    await Promise.all(this.hooks.session_end.map((hook) => this.#tell(hook, 'session_end', facts)));
    return [...warnings];
  }

  async #tell(hook: Hook, event: Event, facts: object, signal?: AbortSignal): Promise<void> {
    const failure = await this.runHook(hook, event, facts, signal);
    // The hook is not named by its command, which often holds a secret address.
    if (failure) this.warn(`The ${event} hook number ${this.hooks[event].indexOf(hook) + 1} ${failure}`);
  }
}
