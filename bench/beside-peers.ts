import { CONTENDERS, Home, type Name } from './contenders.ts';
import { atMost, round } from './figures.ts';
import { measure, percentile, type Cost } from './measure.ts';
import { withModel } from './model.ts';
import { Workload } from './workloads.ts';

/* The work that peers can do too. They take turns, so that a slow minute of the machine falls on all. */

interface Outcome extends Cost {
  msATurn: number;
  firstBytes: number;
}

type Medians = (figure: keyof Outcome) => Map<Name, number>;

const FAN_OUT: Name[] = ['myco', 'floor', 'agents', 'langgraph', 'codex'];

async function race(
  names: Name[],
  work: 'fan' | 'loop' | 'text',
  size: number,
  runs: number,
  width = size,
): Promise<Medians> {
  const lanes = names.map((name) => ({ name, home: new Home(), outcomes: [] as Outcome[] }));
  const once = (name: Name, home: Home, prompt: string, workload = new Workload()): Promise<Cost> =>
    withModel(workload.script, (url) => measure(CONTENDERS[name](home, url, width)(prompt)));
  // Whatever a program does only on its first use is left out.
  for (const { name, home } of lanes) await once(name, home, '#loop 1');
  for (let run = 0; run < runs; run++)
    for (const { name, home, outcomes } of lanes) {
      const workload = new Workload();
      const cost = await once(name, home, `#${work} ${size}`, workload);
      const [first, last] = [workload.requests[0], workload.requests.at(-1)];
      const done = { fan: workload.finished.size, loop: last?.echoes, text: workload.requests.length }[work];
      if (done !== size) throw new Error(`${name} did ${done} of ${size} in "${work}".`);
      outcomes.push({ ...cost, msATurn: ((last?.at ?? 0) - (first?.at ?? 0)) / size, firstBytes: first?.bytes ?? 0 });
    }
  for (const { home } of lanes) home.remove();
  return (figure) =>
    new Map(
      lanes.map(({ name, outcomes }) => [
        name,
        percentile(
          outcomes.map((outcome) => outcome[figure]),
          0.5,
        ),
      ]),
    );
}

function compare(
  what: string,
  figures: Map<Name, number>,
  unit: string,
  most: number,
  peers: Name[] = ['agents', 'langgraph', 'codex', 'pi'],
): void {
  const best = Math.min(...peers.map((name) => figures.get(name) ?? Infinity));
  const detail = [...figures].map(([name, value]) => `${name} ${round(value)}`).join(', ');
  atMost(what, (figures.get('myco') ?? NaN) / best, most, `${detail} ${unit}`);
}

export async function thousandChildren(): Promise<void> {
  const medians = await race(FAN_OUT, 'fan', 1000, 1);
  compare('1,000 children: wall time, to the best peer', medians('seconds'), 's', 0.6);
  compare('1,000 children: CPU', medians('cpuSeconds'), 's', 0.6);
  compare('1,000 children: memory', medians('megabytes'), 'MB', 0.9);
}

export async function hundredChildren(): Promise<void> {
  const medians = await race([...FAN_OUT, 'myco sandboxed'], 'fan', 100, 3);
  compare('100 children: wall time', medians('seconds'), 's', 0.75);
  compare('100 children: CPU', medians('cpuSeconds'), 's', 0.75);
}

export async function fiftyTurns(): Promise<void> {
  compare(
    'One agent, 50 tool turns: time a turn',
    (await race([...FAN_OUT, 'pi'], 'loop', 50, 5))('msATurn'),
    'ms',
    0.8,
  );
}

export async function oneShot(): Promise<void> {
  const medians = await race([...FAN_OUT, 'pi'], 'text', 1, 9);
  compare('One-shot `-p`: wall time, to Pi', medians('seconds'), 's', 0.65, ['pi']);
  const kilobytes = (name: Name): number => round((medians('firstBytes').get(name) ?? NaN) / 1000);
  atMost(
    'One-shot `-p`: first request, kB',
    kilobytes('myco'),
    10,
    `pi ${kilobytes('pi')}, codex ${kilobytes('codex')} kB`,
  );
}

export async function tenThousandChildren(): Promise<void> {
  const [few, many] = [await race(['myco'], 'fan', 1000, 1, 500), await race(['myco'], 'fan', 10_000, 1, 500)];
  const of = (medians: Medians, figure: keyof Outcome): number => medians(figure).get('myco') ?? NaN;
  const [before, after] = [of(few, 'cpuSeconds'), of(many, 'cpuSeconds') / 10];
  atMost(
    '10,000 children, 500 at a time: memory, MB',
    of(many, 'megabytes'),
    1000,
    `It took ${round(of(many, 'seconds'))} s`,
  );
  atMost(
    '10,000 children: CPU a child, to that at 1,000',
    after / before,
    1.3,
    `${round(after)} and ${round(before)} ms`,
  );
}
