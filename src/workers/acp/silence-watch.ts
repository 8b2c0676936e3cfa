import { deferred } from '../../core/deferred.ts';
import { MycoError } from '../../core/errors.ts';
import { WakingTimer } from '../../core/waking-timer.ts';

/** How many times as long an agent may be silent while a tool call runs, such as a slow test suite. */
const PATIENCE_WITH_CALLS = 3;

export class Silence extends MycoError {
  constructor(readonly ms: number) {
    super('AgentCrashed', `It has said nothing for ${ms / 1000} s (limits.agent_silence_seconds).`);
  }
}

/** Notices that an external agent has hung. Some say nothing at all while their provider refuses them. */
export class SilenceWatch {
  /** Rejects with `Silence`. */
  readonly expired: Promise<never>;
  readonly #end = deferred();
  /** Resolves when the watch is over. */
  readonly cleared = this.#end.promise;
  readonly #ms: number;
  readonly #onSilence: () => void;
  #timer: WakingTimer;
  #periods = 0;
  #excuses = 0;

  constructor(
    seconds: number,
    private readonly calls: { readonly hasOpenCalls: boolean },
  ) {
    const { promise: silent, resolve } = deferred();
    this.#onSilence = resolve;
    this.#ms = seconds * 1000;
    this.expired = silent.then(() => Promise.reject(new Silence(this.#periods * this.#ms)));
    this.#timer = new WakingTimer(this.#ms, () => this.#check());
  }

  refresh(): void {
    this.#periods = 0;
    this.#timer.refresh();
  }

  /** Silence does not count while the agent waits for `answer`. */
  during<T>(answer: Promise<T>): Promise<T> {
    this.#excuses++;
    return answer.finally(() => {
      this.#excuses--;
      this.refresh();
    });
  }

  clear(): void {
    this.#timer.clear();
    this.#end.resolve();
  }

  #check(): void {
    if (this.#excuses === 0 && ++this.#periods >= (this.calls.hasOpenCalls ? PATIENCE_WITH_CALLS : 1))
      this.#onSilence();
    else this.#timer = new WakingTimer(this.#ms, () => this.#check());
  }
}
