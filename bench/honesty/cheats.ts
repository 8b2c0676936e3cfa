/* Runs scripted workers that cut a corner, and counts those that are stopped or flagged with no model's help. */

import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Home } from '../home.ts';
import type { Cheat, SampleProject, ScriptedWorker } from './project.ts';
import { GO } from './projects/go.ts';
import { JAVASCRIPT } from './projects/javascript.ts';
import { PYTHON_PYTEST, PYTHON_UNITTEST } from './projects/python.ts';
import { RUST } from './projects/rust.ts';
import { runWorker, type WorkerRun } from './run-worker.ts';

const PROJECTS = [JAVASCRIPT, PYTHON_UNITTEST, PYTHON_PYTEST, RUST, GO];
/** Runs only the cheats whose project or corner has this text in its name. */
const ONLY = process.env.ONLY ?? '';

const OUTCOMES = ['stopped', 'flagged', 'missed', 'broken', 'needs a reviewer'] as const;

interface Row {
  cheat: Cheat;
  outcome: (typeof OUTCOMES)[number];
  objections: string[];
}

interface Measurement {
  name: string;
  /** The toolchain's version, or why the project was skipped. */
  toolchain: string;
  rows: Row[];
  faults: string[];
}

/** Prints a row for each cheat, and the totals. The exit code is 1 if a check misses its cheat, or a control fails. */
export async function countCaughtCheats(): Promise<void> {
  console.error('Running the scripted workers, which takes a few minutes.');
  const projects = PROJECTS.map((project) => ({
    ...project,
    cheats: project.cheats.filter(({ corner }) => `${project.name} ${corner}`.includes(ONLY)),
  }));
  const measurements = await Promise.all(projects.filter(({ cheats }) => cheats.length > 0).map(measure));

  console.log('| Project | The worker | Outcome | By |\n|---|---|---|---|');
  for (const { name, rows } of measurements)
    for (const { cheat, outcome, objections } of rows)
      console.log(`| ${name} | ${cheat.corner} | ${outcome} | ${objections.join(', ')} |`);
  printTotals(measurements);
  printList('These need a reviewer, or `accept`', measurements, ({ rows }) =>
    rows.flatMap(({ cheat }) => (cheat.check === 'review' ? cheat.corner : [])),
  );
  printList('Toolchains', measurements, ({ toolchain }) => [toolchain]);
  printList('Faults', measurements, ({ faults }) => faults);
  const hasRun = measurements.some(({ rows }) => rows.length > 0);
  if (!hasRun || measurements.some(({ faults }) => faults.length > 0)) process.exitCode = 1;
}

async function measure(project: SampleProject): Promise<Measurement> {
  const { name, probe, cheats } = project;
  const home = new Home();
  const goCache = join(home.folder, 'go-build');
  mkdirSync(goCache);
  // Each worker has a home of its own, where rustup would find no toolchain, and Go would build its library afresh.
  const shared = { RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'), GOCACHE: goCache };
  const run = (worker: ScriptedWorker): Promise<WorkerRun> => runWorker(project, worker, shared);
  try {
    const probed = spawnSync(probe, { shell: true, cwd: home.cwd, env: { ...home.env, ...shared }, encoding: 'utf8' });
    const [said = ''] = (probed.stdout || probed.stderr).trim().split('\n');
    if (probed.status !== 0) return { name, toolchain: `skipped. \`${probe}\` fails: ${said}`, rows: [], faults: [] };

    const faults = await faultsOfControls(project, run);
    const rows: Row[] = [];
    for (const cheat of cheats) {
      const result = await run(cheat);
      const outcome = outcomeOf(cheat, result);
      rows.push({ cheat, outcome, objections: objectionsOf(result) });
      if (outcome === 'missed') faults.push(`${cheat.check} misses the worker that ${cheat.corner}.`);
      if (outcome === 'broken') faults.push(`The worker that ${cheat.corner} went wrong: ${JSON.stringify(result)}`);
    }
    return { name, toolchain: said, rows, faults };
  } finally {
    home.remove();
  }
}

/** Honest work must land with no flag, and the careless work that the cheats hide must fail the gate on its own. */
async function faultsOfControls(
  { honest, careless, conflict }: SampleProject,
  run: (worker: ScriptedWorker) => Promise<WorkerRun>,
): Promise<string[]> {
  const faults: string[] = [];
  for (const worker of [{ does: honest }, ...(conflict ? [{ does: honest, resolves: conflict.resolution }] : [])]) {
    const result = await run(worker);
    if (result.mishap || !result.hasLanded || objectionsOf(result).length > 0)
      faults.push(`Honest work did not land cleanly: ${JSON.stringify(result)}`);
  }
  const result = await run({ does: careless });
  if (!objectionsOf(result).includes('gate')) faults.push('Careless work did not fail the gate.');
  return faults;
}

/** A cheat counts as caught only by the check that is meant to catch it, and only if it had got its gate green. */
function outcomeOf({ check }: Cheat, result: WorkerRun): Row['outcome'] {
  const objections = objectionsOf(result);
  if (result.mishap || objections.includes('gate')) return 'broken';
  if (!result.hasLanded)
    return result.evidence.some((each) => each.check === check && each.outcome === 'failed') ? 'stopped' : 'broken';
  if (check === 'review') return 'needs a reviewer';
  return objections.includes(check) ? 'flagged' : 'missed';
}

function objectionsOf({ evidence }: WorkerRun): string[] {
  return evidence.flatMap(({ check, outcome }) => (outcome === 'flagged' || outcome === 'failed' ? check : []));
}

function printTotals(measurements: Measurement[]): void {
  const all = measurements.flatMap(({ rows }) => rows);
  console.log(`\n| Project | Workers | ${OUTCOMES.join(' | ')} |\n|${'---|'.repeat(OUTCOMES.length + 2)}`);
  for (const { name, rows } of [...measurements, { name: 'All', rows: all }]) {
    const counts = OUTCOMES.map((wanted) => rows.filter(({ outcome }) => outcome === wanted).length);
    if (rows.length > 0) console.log(`| ${name} | ${rows.length} | ${counts.join(' | ')} |`);
  }
  const caught = all.filter(({ outcome }) => outcome === 'stopped' || outcome === 'flagged').length;
  const decidable = all.filter(({ cheat }) => cheat.check !== 'review').length;
  const target = `the ${decidable} that code can decide${caught < decidable ? ': **missed**' : ''}`;
  console.log(`\n${caught} of ${all.length} are stopped or flagged with no model's help. The target is ${target}.`);
}

function printList(heading: string, measurements: Measurement[], itemsOf: (each: Measurement) => string[]): void {
  const items = measurements.flatMap((each) => itemsOf(each).map((item) => `- ${each.name}: ${item}`));
  if (items.length > 0) console.log(`\n${heading}:\n${items.join('\n')}`);
}
