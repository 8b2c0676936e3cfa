import { MycoError } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Checks } from '../workspace/checks.ts';
import type { Bench, Verdict } from '../workspace/workspace.ts';
import { ASK_AGAIN, brief, sentBack, type Background } from './brief.ts';
import { Deadline } from './deadline.ts';
import type { ReadyTask } from './task-runner.ts';

const LONGEST_QUOTE = 500;
const LONGEST_TIMER_SECONDS = 2_000_000;

export interface AttemptParts {
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  checks: Checks;
  background: Background;
  maxAttempts: number;
}

interface Accepted {
  summary: string;
  commit?: string;
  empty?: boolean;
}

/** One task on its bench: work, submit, and work again on what comes back. Throws the reason when it is given up. */
export class Attempts {
  readonly #signal: AbortSignal;
  readonly #deadline: Deadline;
  #attempt = 1;

  constructor(
    private readonly parts: AttemptParts,
    private readonly ready: ReadyTask,
    private readonly bench: Bench,
    stop: AbortController,
  ) {
    const seconds = ready.task.timeoutSeconds;
    this.#signal = stop.signal;
    this.#deadline = new Deadline(seconds, () =>
      stop.abort(new MycoError('TaskTimedOut', `The task timed out after ${seconds} s.`)),
    );
  }

  run(): Promise<Accepted> {
    return this.#setUpAndWork().finally(() => this.#deadline.stop());
  }

  async #setUpAndWork(): Promise<Accepted> {
    const { model, task, redBase } = this.ready;
    this.#enter('setup');
    const error = await this.bench.setUp(this.#signal);
    // On a red base it may be this very task that makes setup possible.
    if (error && !redBase) throw MycoError.fromJSON(error);
    return model ? this.#withWorker(model) : this.#withCommand(task.run ?? '');
  }

  async #withWorker(model: Model): Promise<Accepted> {
    const { rollout, background, maxAttempts } = this.parts;
    let mail = brief(background, this.ready.task, this.bench, this.ready);
    for (;;) {
      const summary = await this.#work(model, mail);
      const verdict = await this.#submit(summary);
      if (verdict.accepted) return { summary, commit: verdict.commit, empty: verdict.empty };

      const { error, blameless } = verdict.setback;
      if (!blameless) this.#attempt++;
      if (this.#attempt > maxAttempts) throw MycoError.fromJSON(error);
      rollout.note({ type: 'task.returned', task: this.ready.address, error });
      mail = sentBack(verdict.setback, this.#attempt, maxAttempts);
    }
  }

  /** A command may have effects beyond its folder, so it is run only once. */
  async #withCommand(command: string): Promise<Accepted> {
    const { address, task } = this.ready;
    this.#enter('work');
    const site = { folder: this.bench.folder, env: this.bench.env, stage: 'task', task: address } as const;
    // A task's own timeout is kept by its deadline, and replaces the usual limit on a command.
    const limit = task.timeoutSeconds === undefined ? undefined : LONGEST_TIMER_SECONDS;
    const error = await this.parts.checks.run('run', command, site, this.#signal, limit);
    if (error) throw MycoError.fromJSON(error);

    const summary = `Ran \`${command}\`.`;
    const verdict = await this.#submit(summary);
    if (!verdict.accepted) throw MycoError.fromJSON(verdict.setback.error);
    return { summary, commit: verdict.commit, empty: verdict.empty };
  }

  /** Resolves with the worker's summary, once it has either reported or changed something. */
  async #work(model: Model, mail: Content): Promise<string> {
    this.#enter('work');
    let answer = await this.#assign(model, mail);
    if (answer.reported || (await this.#hasWorked())) return answer.summary;
    answer = await this.#assign(model, ASK_AGAIN);
    if (answer.reported || (await this.#hasWorked())) return answer.summary;
    const quote = answer.summary.slice(0, LONGEST_QUOTE);
    throw new MycoError('NothingChanged', `The worker changed nothing and did not report. It said: ${quote}`);
  }

  async #assign(model: Model, content: Content): Promise<{ summary: string; reported: boolean }> {
    const { mailboxes, supervisor } = this.parts;
    const { address, priority } = this.ready;
    const { folder, branch, env } = this.bench;
    await mailboxes.send({ to: address, from: 'myco', content });
    const place = { folder, env, writeRoot: branch ? folder : undefined };
    const outcome = await supervisor.run(address, { model, place, priority }, this.#signal);
    if (outcome.status === 'done') return outcome;
    throw MycoError.fromJSON(outcome.error);
  }

  /** In a shared folder, a change may be another task's. */
  async #hasWorked(): Promise<boolean> {
    return this.parts.rollout.state.agent(this.ready.address).toolCalls > 0 && this.bench.hasChanges();
  }

  #submit(summary: string): Promise<Verdict> {
    this.#enter('gate');
    return this.bench.submit(summary, () => this.#enter('merge'), this.#signal);
  }

  #enter(phase: EntryOf<'task.phase'>['phase']): void {
    this.#signal.throwIfAborted();
    if (phase === 'merge') this.#deadline.stop();
    else this.#deadline.run();
    this.parts.rollout.note({ type: 'task.phase', task: this.ready.address, phase, attempt: this.#attempt });
  }
}
