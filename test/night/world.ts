/* What goes wrong around myco. A task's request sets a fault off, so every fault finds work to strike, however slow the machine is. */

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { bash, calls } from '../support/replies.ts';
import { fillDisk } from './disk.ts';
import type { Night } from './night.ts';
import { LAST, type Fault } from './scenario.ts';
import { MISSING, work } from './workers.ts';

/** How long myco waits for a fault to end. A long fault lasts until myco has paused, and a short one ends well before. */
export const PATIENCE_SECONDS = 9;
const SHORT_MS = 2500;
/** How long myco gets to show that a fault has struck. */
const NOTICE_MS = 40_000;
const POLL_MS = 25;

type Refusal = () => Reply['http'];
const SERVER_ERROR = { status: 500 };

export class World {
  /** The faults that are known to have reached myco. */
  readonly struck: Fault[] = [];
  current: Fault | undefined;
  #refusal: Refusal | undefined;
  #refusals = 0;
  /** Whether a request has been answered since the last fault. Without that, two short faults would make a long one. */
  #hasRecovered = false;
  #over: Promise<void> = Promise.resolve();
  readonly #due: Map<string, Fault[]>;

  /** Each makes a fault, ends it, and resolves with whether it struck. */
  readonly #faults: Record<Fault, () => Promise<boolean>> = {
    outage: () => this.#refuse(() => SERVER_ERROR, sleep(SHORT_MS)),
    'long outage': async () => {
      const paused = this.#pause();
      return (await this.#refuse(() => SERVER_ERROR, paused)) && paused;
    },
    'brown-out': () => {
      let requests = 0;
      return this.#refuse(() => (requests++ % 2 === 0 ? SERVER_ERROR : undefined), sleep(SHORT_MS));
    },
    'rate limit': () => this.#limit(2),
    'usage limit': () => this.#limit(PATIENCE_SECONDS + 2),
    'full disk': () =>
      this.#whileDiskIsFull(async () => (await this.#prints(/disk space|DiskFull/)) && sleep(1000, true)),
    'long full disk': () => this.#whileDiskIsFull(() => this.#pause()),
    freeze: async () => {
      await this.#aMoment();
      const { myco } = this.night;
      return Boolean(myco?.kill('SIGSTOP') && (await sleep(SHORT_MS, true)) && myco.kill('SIGCONT'));
    },
    kill: async () => {
      await this.#aMoment();
      const { myco } = this.night;
      myco?.kill('SIGKILL');
      return this.#until(() => myco?.signalCode === 'SIGKILL');
    },
    'plan edit': async () => {
      this.night.savePlan('unparsable');
      const hasWarned = await this.#prints(/goes on with the tasks that it had/);
      this.night.savePlan('edited');
      return (await this.#prints(/"plan\.changed"/)) && hasWarned;
    },
  };

  constructor(
    private readonly night: Night,
    private readonly random: () => number,
  ) {
    this.#due = new Map(night.tasks.map(({ id, faults }) => [`/${id}`, [...faults]]));
  }

  /** Answers a request. One that is to set off a fault is kept waiting until the fault before it is over. */
  async respond(request: SeenRequest): Promise<Reply> {
    let isGone = false;
    void request.closed.then(() => (isGone = true));
    const due = request.purpose === 'probe' ? [] : (this.#due.get(request.agent) ?? []);
    const isEarly = () => (due.length > 0 && this.current) || (request.agent === `/${LAST}` && !this.#mayEnd());
    // A refusal and a full disk strike only an agent that goes on, so they keep no request waiting.
    while (isEarly() && !this.#refusal && !isGone && !this.current?.endsWith('full disk')) await sleep(POLL_MS);
    if (isGone) return { http: SERVER_ERROR };

    if (due.length > 0 && !this.current && this.#hasRecovered) this.#over = this.#strike(due.shift()!);
    const http = this.#refusal?.();
    if (http) {
      this.#refusals++;
      return { http };
    }
    this.#hasRecovered ||= !this.current;
    // A worker that has more faults to set off passes the time, with a command that is no loop.
    return due.length > 0 || isEarly()
      ? calls(bash(`echo ${randomUUID()} > ${request.agent.slice(1)}.txt`))
      : work(request);
  }

  /** Resolves when the present fault, if there is one, is over. */
  calm(): Promise<void> {
    return this.#over;
  }

  /** Whether the last task may be done: no fault is under way, and each task that needs it has found it missing. */
  #mayEnd(): boolean {
    const { tasks, server } = this.night;
    const hasMissedIt = (id: string) =>
      server.requests.some(({ agent, news }) => agent === `/${id}` && news.includes(MISSING));
    return !this.current && tasks.every(({ id, kind }) => kind !== 'needs' || hasMissedIt(id));
  }

  async #strike(fault: Fault): Promise<void> {
    this.current = fault;
    this.night.note(`The ${fault} begins.`);
    if (await this.#faults[fault]()) this.struck.push(fault);
    this.night.note(`The ${fault} is over.`);
    this.#hasRecovered = false;
    this.current = undefined;
  }

  async #refuse(refusal: Refusal, end: Promise<unknown>): Promise<boolean> {
    const before = this.#refusals;
    this.#refusal = refusal;
    await end;
    this.#refusal = undefined;
    return this.#refusals > before;
  }

  #limit(seconds: number): Promise<boolean> {
    const reset = Date.now() + seconds * 1000;
    const secondsLeft = () => String(Math.max(1, Math.ceil((reset - Date.now()) / 1000)));
    return this.#refuse(() => ({ status: 429, headers: { 'retry-after': secondsLeft() } }), sleep(seconds * 1000));
  }

  async #whileDiskIsFull(wait: () => Promise<boolean>): Promise<boolean> {
    await this.#aMoment();
    return wait().finally(fillDisk(this.night.folder));
  }

  /** Lets the task get on to its command, gate or merge, so that a fault can land in any of them. */
  #aMoment(): Promise<void> {
    return sleep(this.random() * 400);
  }

  #pause(): Promise<boolean> {
    const { pauses } = this.night;
    return this.#until(() => this.night.pauses > pauses);
  }

  #prints(pattern: RegExp): Promise<boolean> {
    const { log } = this.night;
    const from = log.length;
    return this.#until(() => log.slice(from).some((line) => pattern.test(line)));
  }

  /** Resolves with true once `holds` does, and with false if that takes too long or the night has ended. */
  async #until(holds: () => boolean): Promise<boolean> {
    const deadline = Date.now() + NOTICE_MS;
    while (!holds() && Date.now() < deadline && this.night.myco) await sleep(POLL_MS);
    return holds();
  }
}
