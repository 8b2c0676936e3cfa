/* The work that peers can do too. They take turns, so that a slow minute of the machine falls on all. */
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CONTENDERS, type Name } from './contenders.ts';
import { atMost, round } from './figures.ts';
import { Home } from './home.ts';
import { measure, median, type Cost } from './measure.ts';
import { withModel } from './model.ts';
import { changeFile, ECHO, sources } from './sources.ts';
import type { Step } from './steps.ts';
import { Workload, type Work } from './workload.ts';

export const CALL_MS = 200;
export const twoCommands: Work = () => [[ECHO], [ECHO], []];

const LIBRARIES: Name[] = ['agents', 'langgraph'];
const UNCONFINED: Pick<Race, 'names' | 'work'> = {
  names: ['myco unconfined', ...LIBRARIES, 'floor'],
  work: twoCommands,
};
const SANDBOXED: Name[] = ['myco', 'claude', 'codex'];
const WRITE_OUTSIDE: Step = { does: 'run', command: 'touch ../outside; echo ran-$((6 * 7))', shows: 'ran-42' };

interface Race {
  /** The first is myco. */
  names: Name[];
  /** With none, the prompt is answered at once. */
  children: number;
  work: Work;
  runs: number;
  files?: Record<string, string>;
  samplesMemory?: boolean;
}

interface Outcome extends Cost {
  mostAtOnce: number;
  firstKilobytes: number;
}

type Medians = (figure: keyof Outcome) => Map<Name, number>;

export async function sandboxedChildren(): Promise<void> {
  const children = 100;
  const work: Work = (child) => [...changeFile(child), []];
  const medians = await race({ names: SANDBOXED, children, work, runs: 1, files: sources(children) });
  const seconds = medians('seconds');
  atMost(
    '100 children with the sandbox on: wall time, to the best sandboxed peer',
    ratio(seconds, ['claude', 'codex']),
    0.5,
    `${list(seconds)} s. CPU: ${list(medians('cpuSeconds'))} s. Most children at once: ${list(medians('mostAtOnce'))}`,
  );
}

export async function hundredChildren(): Promise<void> {
  const medians = await race({ ...UNCONFINED, children: 100, runs: 5 });
  toLibraries('100 children, unconfined: wall time', medians('seconds'), 's', 0.7);
  toLibraries('100 children, unconfined: CPU', medians('cpuSeconds'), 's', 0.7);
}

export async function thousandChildren(): Promise<void> {
  const medians = await race({ ...UNCONFINED, children: 1000, runs: 1, samplesMemory: true });
  toLibraries('1,000 children, unconfined: CPU', medians('cpuSeconds'), 's', 0.5);
  toLibraries('1,000 children, unconfined: memory', medians('megabytes'), 'MB', 0.8);
}

export async function oneShot(): Promise<void> {
  const medians = await race({ names: [...SANDBOXED, 'pi', 'floor'], children: 0, work: twoCommands, runs: 9 });
  const [seconds, kilobytes] = [medians('seconds'), medians('firstKilobytes')];
  kilobytes.delete('floor');
  atMost('One-shot `-p`: wall time, to Pi', ratio(seconds, ['pi']), 0.65, `${list(seconds)} s`);
  atMost('One-shot `-p`: first request, kB', kilobytes.get('myco') ?? NaN, 10, `${list(kilobytes)} kB`);
}

async function race({ names, children, work, runs, files, samplesMemory }: Race): Promise<Medians> {
  const lanes = names.map((name) => ({ name, home: new Home(files), outcomes: [] as Outcome[] }));
  try {
    // The first run leaves out whatever a program does only on its first use.
    for (const { name, home } of lanes)
      await (SANDBOXED.includes(name) ? proveSandbox(name, home) : runOnce(name, home, 0, work));
    for (let run = 0; run < runs; run++)
      for (const { name, home, outcomes } of lanes)
        outcomes.push(await runOnce(name, home, children, work, samplesMemory));
  } finally {
    for (const { home } of lanes) home.remove();
  }
  return (figure) =>
    new Map(lanes.map(({ name, outcomes }) => [name, median(outcomes.map((each) => each[figure] ?? NaN))]));
}

async function proveSandbox(name: Name, home: Home): Promise<void> {
  await runOnce(name, home, 1, () => [[WRITE_OUTSIDE], []]);
  if (existsSync(join(home.folder, 'outside'))) throw new Error(`A child of ${name} can write outside the project.`);
}

async function runOnce(name: Name, home: Home, children: number, work: Work, samplesMemory = false): Promise<Outcome> {
  execFileSync('git', ['reset', '--hard', '--quiet'], { cwd: home.cwd, env: home.env });
  const workload = new Workload(work, CALL_MS);
  const prompt = children > 0 ? `#fan ${children}` : '#text 1';
  const cost = await withModel(workload.script, (url) =>
    measure(CONTENDERS[name](home, url, children || 1)(prompt), samplesMemory),
  );
  if (!workload.firstRequest) throw new Error(`${name} sent no request.`);
  workload.verify(home, children);
  return { ...cost, mostAtOnce: workload.mostAtOnce, firstKilobytes: workload.firstRequest.bytes / 1000 };
}

function toLibraries(what: string, figures: Map<Name, number>, unit: string, most: number): void {
  atMost(`${what}, to the best library`, ratio(figures, LIBRARIES), most, `${list(figures)} ${unit}`);
}

function ratio(figures: Map<Name, number>, peers: Name[]): number {
  const [own = NaN] = figures.values();
  return own / Math.min(...peers.map((name) => figures.get(name) ?? NaN));
}

function list(figures: Map<Name, number>): string {
  return [...figures].map(([name, value]) => `${name} ${round(value)}`).join(', ');
}
