/* What only myco does, in a session with no plan. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CALL_MS, twoCommands } from './beside-peers.ts';
import { setUpMyco, type Myco } from './contenders.ts';
import { atMost, round, untargeted } from './figures.ts';
import { withHome, type Home } from './home.ts';
import { measure, median, msOf, percentile, type Cost } from './measure.ts';
import { withModel, type Script } from './model.ts';
import { lineOf, pathOf, sources } from './sources.ts';
import type { Step } from './steps.ts';
import { Workload } from './workload.ts';

const CHILDREN = 1000;
const WIDE = `sandbox.mode = "off"\nlimits = { concurrency = ${CHILDREN}, agents = ${CHILDREN} }`;
const CONTROL_SAMPLES = 40;
const [FEW_TURNS, MANY_TURNS] = [10, 110];
const RUNS = 5;
const FILES = 50;

/** The cost of a turn is the growth from a short session to a long one. */
export async function viewsAndEdits(): Promise<void> {
  const turns = { on: [] as Cost[], off: [] as Cost[] };
  for (let run = 0; run < RUNS; run++)
    for (const mode of ['on', 'off'] as const) {
      const [few, many] = [await viewAndEdit(mode, FEW_TURNS), await viewAndEdit(mode, MANY_TURNS)];
      const growth = (figure: 'seconds' | 'cpuSeconds'): number =>
        (many[figure] - few[figure]) / (MANY_TURNS - FEW_TURNS);
      turns[mode].push({ seconds: growth('seconds'), cpuSeconds: growth('cpuSeconds') });
    }
  const compare = (figure: 'seconds' | 'cpuSeconds'): { ratio: number; detail: string } => {
    const ms = (mode: keyof typeof turns): number => 1000 * median(turns[mode].map((turn) => turn[figure]));
    return { ratio: ms('on') / ms('off'), detail: `${round(ms('on'))} and ${round(ms('off'))} ms` };
  };
  const [time, cpu] = [compare('seconds'), compare('cpuSeconds')];
  atMost('A sandboxed view or edit, to an unconfined one: time a turn', time.ratio, 1.5, time.detail);
  untargeted('A sandboxed view or edit, to an unconfined one: CPU a turn', cpu.ratio, cpu.detail);
}

/** Node's own start is timed under the same load, between the commands. */
export async function controls(): Promise<void> {
  const times = { node: [] as number[], tree: [] as number[], steer: [] as number[] };
  while (times.tree.length < CONTROL_SAMPLES) {
    const { script, finished } = new Workload(twoCommands, CALL_MS);
    await inSession(script, WIDE, async (myco, home) => {
      const run = msOf(myco('-p', `#fan ${CHILDREN}`));
      const unlessOver = (error: unknown): undefined => {
        if (finished.size < CHILDREN) throw error;
      };
      while (finished.size === 0) await sleep(10);
      while (finished.size < 0.7 * CHILDREN) {
        const node = await msOf(home.launch([process.execPath, '-e', '0']));
        const tree = await msOf(myco('tree', '--json'));
        const steer = await msOf(myco('steer', 'child-0', 'Carry on.')).catch(unlessOver);
        if (steer === undefined) break;
        times.node.push(node);
        times.tree.push(tree);
        times.steer.push(steer);
      }
      await run;
    });
  }
  const start = median(times.node);
  for (const name of ['tree', 'steer'] as const)
    atMost(
      `\`${name}\` under 1,000 unconfined children: ms at p95, less Node's start`,
      percentile(times[name], 0.95) - start,
      250,
      `${round(median(times[name]) - start)} ms at p50, in ${times[name].length} tries`,
    );
  untargeted(
    '`node -e 0` under that load: ms at p95, less its own p50',
    percentile(times.node, 0.95) - start,
    `It starts in ${round(start)} ms at p50`,
  );
}

/** A real session, whose children have each viewed every file. Its resume is timed up to its first request. */
export function resume(): Promise<void> {
  const children = 100;
  const view = (file: number): Step[] => [{ does: 'view', path: pathOf(file), shows: lineOf(file, 0) }];
  const workload = new Workload(() => [...Array.from({ length: FILES }, (_, file) => view(file)), []]);
  let askedAt = 0;
  const script: Script = (asked) => {
    askedAt = performance.now();
    return workload.script(asked);
  };
  return inSession(script, WIDE, async (myco, home) => {
    await msOf(myco('-p', `#fan ${children}`));
    workload.verify(home, children);
    const sessions = join(home.folder, '.myco/sessions');
    const rollout = readFileSync(join(sessions, readdirSync(sessions)[0] ?? '', 'rollout.jsonl'), 'utf8');
    const times: number[] = [];
    while (times.length < RUNS) {
      const start = performance.now();
      await msOf(myco('resume', '-p', '#text 1'));
      if (askedAt < start) throw new Error('The resumed session sent no request.');
      times.push(askedAt - start);
    }
    const size = `${rollout.split('\n').length - 1} records, ${round(rollout.length / 1e6)} MB`;
    untargeted('Resume after 5,000 unconfined turns: ms to the first request', median(times), size);
  });
}

/** One agent views a file and edits it, by turns. */
function viewAndEdit(sandbox: 'on' | 'off', turns: number): Promise<Cost> {
  const path = pathOf(0);
  const replies = Array.from({ length: turns / 2 }, (_, value): Step[][] => [
    [{ does: 'view', path, shows: lineOf(0, 0, value) }],
    [{ does: 'edit', path, line: lineOf(0, 0, value), text: lineOf(0, 0, value + 1) }],
  ]).flat();
  const workload = new Workload(() => [...replies, []]);
  return inSession(workload.script, `sandbox.mode = "${sandbox}"`, async (myco, home) => {
    const cost = await measure(myco('-p', '#task 0'));
    workload.verify(home, 1);
    return cost;
  });
}

function inSession<Result>(
  script: Script,
  config: string,
  work: (myco: Myco, home: Home) => Promise<Result>,
): Promise<Result> {
  return withHome(sources(FILES), (home) => withModel(script, (url) => work(setUpMyco(home, url, config), home)));
}
