import { availableParallelism, cpus, totalmem } from 'node:os';
import * as besidePeers from './beside-peers.ts';
import { printHeading } from './figures.ts';
import * as fleet from './fleet-plans.ts';
import * as plans from './plans.ts';
import * as sessions from './sessions.ts';
import * as tokens from './tokens.ts';

const BENCHMARKS = {
  edits: sessions.viewsAndEdits,
  programs: plans.programs,
  plan: plans.hundredTasks,
  large: plans.largeProject,
  sandboxed: besidePeers.sandboxedChildren,
  hundred: besidePeers.hundredChildren,
  thousand: besidePeers.thousandChildren,
  'one-shot': besidePeers.oneShot,
  controls: sessions.controls,
  fleet: fleet.setups,
  resume: sessions.resume,
  tokens: tokens.tokens,
  cache: tokens.caching,
};

const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !(name in BENCHMARKS));
if (unknown) throw new Error(`There is no benchmark "${unknown}". They are: ${Object.keys(BENCHMARKS).join(', ')}.`);

console.log(
  `Node ${process.version}, on ${availableParallelism()} cores of ${cpus()[0]?.model}, with ${Math.round(totalmem() / 2 ** 30)} GB.\n`,
);
printHeading();
for (const [name, run] of Object.entries(BENCHMARKS)) if (wanted.length === 0 || wanted.includes(name)) await run();
