import { closeSync, fdatasyncSync, openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Home, setUpMyco } from './contenders.ts';
import { atMost, round, untargeted } from './figures.ts';
import { cpuMsOf, measure, msOf, percentile, type Launch } from './measure.ts';
import { withModel, type Script } from './model.ts';
import { Workload } from './workloads.ts';

/* What only myco does. */

const WIDE = 'sandbox.mode = "off"\nlimits = { concurrency = 1000, agents = 10000, turns = 100000 }';
const RECORDS = 100_000;

async function atHome<Result>(
  script: Script,
  config: string,
  work: (myco: (...args: string[]) => Launch, home: Home) => Promise<Result>,
): Promise<Result> {
  const home = new Home();
  return withModel(script, (url) => work(setUpMyco(home, url, config), home)).finally(() => home.remove());
}

export function appends(): Promise<void> {
  return atHome(new Workload().script, WIDE, async (myco, { folder }) => {
    const launch = myco('-p', '#fan 1000');
    await measure({ ...launch, argv: launch.argv.toSpliced(1, 0, '--require', resolve('bench/append-probe.cjs')) });
    const { written, durable } = JSON.parse(readFileSync(join(folder, 'appends'), 'utf8')) as Record<
      'written' | 'durable',
      number[]
    >;
    const file = openSync(join(folder, 'bare'), 'a');
    const bare = Array.from({ length: 500 }, () => {
      const start = performance.now();
      writeSync(file, 'x'.repeat(200));
      fdatasyncSync(file);
      return performance.now() - start;
    });
    closeSync(file);
    const spread = (values: number[]): string => `${round(percentile(values, 0.5))} ms at p50`;
    atMost(
      'Rollout append under 1,000 children: ms to be written, p99',
      percentile(written, 0.99),
      5,
      `${spread(written)}, of ${written.length} records`,
    );
    untargeted(
      'The same: ms to be durable, p99',
      percentile(durable, 0.99),
      `${spread(durable)}. A bare fdatasync, with no load: ${spread(bare)}, ${round(percentile(bare, 0.99))} at p99`,
    );
  });
}

/** Node's own start is timed under the same load, between the commands. */
export async function controls(): Promise<void> {
  const times = { node: [] as number[], tree: [] as number[], steer: [] as number[] };
  while (times.tree.length < 40) {
    const workload = new Workload();
    await atHome(workload.script, WIDE, async (myco, home) => {
      const run = measure(myco('-p', '#fan 1000'));
      const unlessOver = (error: unknown): undefined => {
        if (workload.finished.size < 1000) throw error;
      };
      while (workload.finished.size === 0) await sleep(10);
      while (workload.finished.size < 700) {
        const node = await msOf(home.launch([process.execPath, '-e', '0']));
        const [tree, steer] = [
          await msOf(myco('tree', '--json')),
          await msOf(myco('steer', 'child-0', 'Carry on.')).catch(unlessOver),
        ];
        if (steer === undefined) break;
        times.node.push(node);
        times.tree.push(tree);
        times.steer.push(steer);
      }
      await run;
    });
  }
  const start = percentile(times.node, 0.5);
  for (const name of ['tree', 'steer'] as const) {
    const detail = `${round(percentile(times[name], 0.5) - start)} ms at p50, of ${times[name].length}; Node starts in ${round(start)} ms`;
    atMost(
      `\`${name}\` under that load: ms at p95, less Node's start`,
      percentile(times[name], 0.95) - start,
      250,
      detail,
    );
  }
}

/** A real session, whose agents have each run many cheap calls. Its resume is timed up to its first request. */
export function resume(): Promise<void> {
  const { script } = new Workload();
  let askedAt = 0;
  const view = { name: 'str_replace_based_edit_tool', input: { command: 'view', path: 'README.md' } };
  const long: Script = (asked) => {
    if (asked.work === 'text') askedAt = performance.now();
    return asked.work === 'child' ? { calls: asked.results.length < 82 ? [view] : [] } : script(asked);
  };
  return atHome(long, WIDE, async (myco, home) => {
    await measure(myco('-p', '#fan 200'));
    const sessions = join(home.folder, '.myco/sessions');
    const file = join(sessions, readdirSync(sessions)[0] ?? '', 'rollout.jsonl');
    const records = readFileSync(file, 'utf8').split('\n').length;
    if (records < RECORDS) throw new Error(`The session has only ${records} records.`);
    const parse =
      'for (const line of fs.readFileSync(process.argv[1], "utf8").trimEnd().split("\\n")) JSON.parse(line)';
    const times = { node: [] as number[], bare: [] as number[], myco: [] as number[] };
    for (let run = 0; run < 5; run++) {
      times.bare.push(await msOf(home.launch([process.execPath, '-e', parse, file])));
      times.node.push(await msOf(home.launch([process.execPath, '-e', '0'])));
      const start = performance.now();
      await msOf(myco('resume', '-p', '#text 1'));
      if (askedAt < start) throw new Error('The resumed session sent no request.');
      times.myco.push(askedAt - start);
    }
    const [bare, own] = [times.bare, times.myco].map((each) => percentile(each, 0.5) - percentile(times.node, 0.5)) as [
      number,
      number,
    ];
    atMost(
      'Resume of 100,000 records, to reading and parsing them',
      own / bare,
      3,
      `${round(own)} and ${round(bare)} ms without Node's start, for ${records} records`,
    );
  });
}

export function longHistory(): Promise<void> {
  const turns: { cpuMs: number; bytes: number }[] = [];
  let pid = 0;
  const script: Script = ({ bytes, results }) => {
    turns.push({ cpuMs: cpuMsOf(pid), bytes });
    return { deltas: 220, calls: results.length < 200 ? [{ name: 'bash', input: { command: 'true' } }] : [] };
  };
  return atHome(script, WIDE, async (myco) => {
    await measure(myco('-p', 'Go.'), (started) => (pid = started));
    const around = (from: number, to: number): { cpuMs: number; bytes: number } => ({
      cpuMs: ((turns[to]?.cpuMs ?? NaN) - (turns[from]?.cpuMs ?? NaN)) / (to - from),
      bytes: turns[(from + to) / 2]?.bytes ?? NaN,
    });
    const [early, late] = [around(40, 80), around(160, 200)];
    const detail = `${round(early.cpuMs)} ms at ${round(early.bytes / 1000)} kB, and ${round(late.cpuMs)} ms at ${round(late.bytes / 1000)} kB`;
    atMost(
      "200 turns in small deltas: growth of CPU a turn, to the request's",
      late.cpuMs / early.cpuMs / (late.bytes / early.bytes),
      1,
      detail,
    );
  });
}

export async function sandbox(): Promise<void> {
  const msATurn = (mode: string): Promise<number> => {
    const { script, requests } = new Workload();
    return atHome(script, `sandbox.mode = "${mode}"`, async (myco) => {
      await measure(myco('-p', '#loop 110'));
      if (requests[110]?.echoes !== 110) throw new Error(`Commands fail with the sandbox ${mode}.`);
      return (requests[110].at - (requests[10]?.at ?? NaN)) / 100;
    });
  };
  const [off, on] = [await msATurn('off'), await msATurn('on')];
  untargeted(
    'What the sandbox adds to a command, ms',
    on - off,
    `A turn takes ${round(on)} ms with it, and ${round(off)} without`,
  );
}
