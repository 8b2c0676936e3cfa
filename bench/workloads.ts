import type { Answer, Asked } from './model.ts';

const CHILD_LATENCY_MS = 200;

/** The script that every contender follows, and what it has seen. Only work whose output came back to it counts. */
export class Workload {
  readonly finished = new Set<number>();
  /** Of the root, or the only agent. */
  readonly requests: { at: number; bytes: number; echoes: number }[] = [];

  readonly script = (asked: Asked): Answer => {
    const { work, number, results, bytes, tools } = asked;
    const echoes = results.filter((result) => result.includes('ran-42')).length;
    const command = 'echo ran-$((6 * 7))';
    const shell = tools.has('exec_command')
      ? { name: 'exec_command', input: { cmd: command, login: false, yield_time_ms: 30_000 } }
      : { name: 'bash', input: { command } };
    if (work === 'child') {
      const onStart = (): void => {
        if (echoes === 2) this.finished.add(number);
      };
      return { calls: results.length < 2 ? [shell] : [], delayMs: CHILD_LATENCY_MS, onStart };
    }
    this.requests.push({ at: performance.now(), bytes, echoes });
    if (work === 'fan') return { calls: this.#asParent(asked) };
    return { calls: work === 'loop' && results.length < number ? [shell] : [] };
  };

  #asParent({ number, results, tools }: Asked): Answer['calls'] {
    const children = Array.from({ length: number }, (_, index) => index);
    if (results.length === 0)
      return children.map((index) =>
        tools.has('spawn')
          ? { name: 'spawn', input: { name: `child-${index}`, task: `#child ${index}` } }
          : { name: 'spawn_agent', input: { message: `#child ${index}` } },
      );
    if (tools.has('spawn')) return results.length === number ? [{ name: 'wait', input: {} }] : [];
    const last = children.findLast((index) => !this.finished.has(index));
    const target = last === undefined ? undefined : /[\da-f-]{36}/.exec(results[last] ?? '')?.[0];
    return target ? [{ name: 'wait_agent', input: { targets: [target], timeout_ms: 60_000 } }] : [];
  }
}
