import { MycoError } from '../core/errors.ts';
import { WakingTimer } from '../core/waking-timer.ts';
import type { OpenTask } from './task.ts';

/** Aborts `stop` when the task's `timeout` runs out, if it has one. Its clock stands still while the task is paused. */
export function startDeadline({ spec, agent, deps }: OpenTask, stop: AbortController): Deadline | undefined {
  const { timeoutSeconds: seconds } = spec;
  if (seconds === undefined) return undefined;
  const { rollout, supervisor } = deps;
  const facts = rollout.state.agent(agent.address);
  const expire = (): void => stop.abort(new MycoError('TaskTimedOut', `The task timed out after ${seconds} s.`));
  const deadline = new Deadline(seconds, expire);
  supervisor.update(agent, { holdClock: (reason, held) => deadline.hold(reason, held) });
  const followPauses = async (): Promise<void> => {
    while (!stop.signal.aborted) {
      const { paused } = facts;
      deadline.hold('paused', paused);
      await supervisor.registry.until(() => facts.paused !== paused, stop.signal);
    }
    deadline.hold('over', true);
  };
  void followPauses();
  return deadline;
}

/** A time limit whose clock can be stopped during waits that the task did not cause. */
export class Deadline {
  readonly #holds = new Set<string>();
  #remainingMs: number;
  #timer: WakingTimer | undefined;

  constructor(
    seconds: number,
    private readonly onExpiry: () => void,
  ) {
    this.#remainingMs = seconds * 1000;
    this.#run();
  }

  /** Adds or removes one reason to stop the clock. The clock runs only while there is no such reason. */
  hold(reason: string, held: boolean): void {
    if (held) this.#holds.add(reason);
    else this.#holds.delete(reason);
    if (this.#holds.size > 0) this.#stop();
    else this.#run();
  }

  #run(): void {
    if (this.#timer) return;
    this.#timer = new WakingTimer(this.#remainingMs, this.onExpiry);
  }

  #stop(): void {
    if (!this.#timer) return;
    this.#remainingMs = this.#timer.remainingMs;
    this.#timer.clear();
    this.#timer = undefined;
  }
}
