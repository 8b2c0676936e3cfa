import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { seeded } from '../support/random.ts';
import { violationsOf } from './contract.ts';
import { runWithSmallDisk } from './disk.ts';
import { Night, PROTECTIONS } from './night.ts';
import { FEWEST_TASKS } from './scenario.ts';

const text = { type: 'string' } as const;
const { values } = parseArgs({ options: { seed: text, seeds: text, tasks: text, without: text, disk: text } });
const firstSeed = Number(values.seed ?? Math.floor(Math.random() * 1e6));
const [seeds, size] = [Number(values.seeds ?? 1), Number(values.tasks ?? 200)];
const without = PROTECTIONS.find((name) => name === values.without);
if (![firstSeed, seeds, size].every(Number.isInteger) || seeds < 1 || size < FEWEST_TASKS)
  throw new Error(`--seed, --seeds and --tasks take whole numbers, and a night has at least ${FEWEST_TASKS} tasks.`);
if (values.without !== without) throw new Error(`--without takes one of: ${PROTECTIONS.join(', ')}.`);
if (process.platform !== 'linux') throw new Error('The small disk is mounted with bubblewrap, so this needs Linux.');
if (!values.disk) process.exit(runWithSmallDisk(fileURLToPath(import.meta.url), process.argv.slice(2)));

console.log('A seed fixes the plan and the faults, but not what myco is doing when each one lands.');
for (let seed = firstSeed; seed < firstSeed + seeds; seed++) {
  const began = Date.now();
  const night = new Night(mkdtempSync(join(values.disk, 'night-')), size, seeded(seed), without);
  const result = await night.play();
  const violations = result ? [...violationsOf(night, result)] : night.violations;
  const spend = `$${night.billUsd.toFixed(2)} of $${night.budgetUsd.toFixed(2)}`;
  const seconds = Math.round((Date.now() - began) / 1000);
  console.log(
    `Seed ${seed}: ${size} tasks, ${night.world.struck.length} faults, ${spend}, ${seconds} s, ${violations.length} violations.`,
  );
  if (violations.length > 0) {
    console.log([...violations.slice(0, 20), `All that it left is in ${keep(night)}.`].join('\n'));
    process.exitCode = 1;
  }
  rmSync(night.folder, { recursive: true });
}

/** Copies a night off the small disk, which ends with this process. */
function keep({ folder, log }: Night): string {
  const kept = mkdtempSync(join(tmpdir(), 'myco-night-'));
  execFileSync('cp', ['-a', `${folder}/.`, kept]);
  writeFileSync(join(kept, 'night.log'), log.join('\n'));
  return kept;
}
