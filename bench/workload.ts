import type { Home } from './home.ts';
import type { Answer, Asked, Call } from './model.ts';
import { callsFor, type Step } from './steps.ts';

/** The steps of each of the model's replies to one worker, which is a child or has a task. */
export type Work = (worker: number) => Step[][];

/**
 * The script that every contender follows, and what it has seen. The prompt `#fan N` starts N children, `#child N` and `#task N`
 * do the work of that number, and any other is answered at once.
 */
export class Workload {
  readonly started = new Set<number>();
  readonly finished = new Set<number>();
  mostAtOnce = 0;
  firstRequest: Asked | undefined;
  readonly #faults: string[] = [];

  constructor(
    private readonly work: Work,
    private readonly delayMs = 0,
  ) {}

  readonly script = (asked: Asked): Answer => {
    if (asked.isForTitle) return {};
    this.firstRequest ??= asked;
    if (asked.work === 'fan') return { calls: this.#asParent(asked) };
    return asked.work === 'child' || asked.work === 'task' ? this.#asWorker(asked) : {};
  };

  /** Throws unless this many workers have finished, each result came back, and each edit is in the project. */
  verify(home: Home, workers: number): void {
    const [fault] = this.#faults;
    if (fault) throw new Error(fault);
    if (this.finished.size !== workers) throw new Error(`${this.finished.size} of ${workers} workers have finished.`);
    for (const worker of this.finished) verifyEdits(home, this.work(worker).flat());
  }

  #asWorker({ number: worker, results, tools }: Asked): Answer {
    this.started.add(worker);
    this.mostAtOnce = Math.max(this.mostAtOnce, this.started.size - this.finished.size);
    const replies = this.work(worker);
    const unread = [...results];
    for (const steps of replies) {
      const calls = callsFor(steps, tools);
      const onStart = (): unknown => steps === replies.at(-1) && this.finished.add(worker);
      if (unread.length === 0) return { calls, delayMs: this.delayMs, onStart };
      const shown = unread.splice(0, calls.length).join('\n');
      for (const step of steps)
        if ('shows' in step && !shown.includes(step.shows)) this.#faults.push(`${JSON.stringify(step)} gave ${shown}`);
    }
    return {};
  }

  #asParent({ number, results, tools }: Asked): Call[] {
    const children = Array.from({ length: number }, (_, index) => index);
    if (results.length === 0) return children.map((child) => spawnCall(child, tools));
    if (tools.has('spawn')) return results.length === number ? [{ name: 'wait', input: {} }] : [];
    // Codex waits for a child by its id. Claude Code has waited already.
    const last = children.findLast((child) => !this.finished.has(child));
    const target = last === undefined ? undefined : /[\da-f-]{36}/.exec(results[last] ?? '')?.[0];
    return target ? [{ name: 'wait_agent', input: { targets: [target], timeout_ms: 60_000 } }] : [];
  }
}

/** Only the last step that writes a file is looked for, since it may have replaced what the others wrote. */
export function verifyEdits(home: Home, steps: Step[]): void {
  const written = new Map(steps.flatMap((step) => ('text' in step ? [[step.path, step.text]] : [])));
  for (const [path, text] of written)
    if (!home.read(`project/${path}`).includes(text)) throw new Error(`The edit of ${path} is not in the project.`);
}

function spawnCall(child: number, tools: Asked['tools']): Call {
  const [name, task] = [`child-${child}`, `#child ${child}`];
  if (tools.has('spawn')) return { name: 'spawn', input: { name, task } };
  if (tools.has('Agent'))
    return { name: 'Agent', input: { description: name, prompt: task, run_in_background: false } };
  return { name: 'spawn_agent', input: { message: task } };
}
