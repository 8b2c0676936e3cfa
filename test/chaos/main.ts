import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { seeded } from '../support/random.ts';
import { violationsOf } from './contract.ts';
import { FAULTS, Round, type Fault } from './round.ts';

const MOST_FAULTS_A_ROUND = 25;

const { values } = parseArgs({
  options: { seed: { type: 'string' }, kills: { type: 'string' }, 'break-write-ahead': { type: 'boolean' } },
});
const seed = Number(values.seed ?? Math.floor(Math.random() * 1e6));
const kills = Number(values.kills ?? 500);
if (!Number.isInteger(seed) || !(kills > 0)) throw new Error('--seed and --kills take whole numbers.');
if (process.platform !== 'linux') throw new Error('The process table is read from /proc, so this needs Linux.');
const preloads = ['test/support/saboteur.cjs', ...(values['break-write-ahead'] ? ['test/chaos/write-behind.cjs'] : [])];
console.log(`Seed ${seed}. It fixes the plans and the faults, but not what myco is doing when each one lands.`);

const faults: Fault[] = [];
let rounds = 0;
while (faults.length < kills && !process.exitCode) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'myco-chaos-')));
  const isRemote = rounds % 2 === 0;
  const round = new Round(folder, seeded(seed + rounds++), preloads, isRemote);
  const result = await round.play(Math.min(MOST_FAULTS_A_ROUND, kills - faults.length));
  const violations = result && round.violations.length === 0 ? [...violationsOf(round, result)] : round.violations;
  faults.push(...round.faults);
  console.log(
    `Plan ${rounds}${isRemote ? ', over SSH' : ''}: ${round.faults.length} kills, ${violations.length} violations.`,
  );
  if (violations.length === 0) {
    rmSync(folder, { recursive: true });
  } else {
    console.log([...violations.slice(0, 20), `All that it left is in ${folder}.`].join('\n'));
    process.exitCode = 1;
  }
}

const tally = FAULTS.map((kind) => `${faults.filter((fault) => fault === kind).length} ${kind}`).join(', ');
console.log(
  `${faults.length} kills (${tally}) in ${rounds} plans: ${process.exitCode ? 'the contract is broken' : 'no violation'}.`,
);
