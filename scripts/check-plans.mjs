import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

// Compares the dry run of each plan in a folder with the folder's expected.json. docs/plans.md gives the format.
const [folder] = process.argv.slice(2);
if (!folder) {
  console.error('usage: node scripts/check-plans.mjs FOLDER');
  process.exit(2);
}
await import('./build.mjs');
const myco = fileURLToPath(new URL('../dist/myco.js', import.meta.url));

function find(tasks, name) {
  const task = name.startsWith('#')
    ? tasks[Number(name.slice(1)) - 1]
    : tasks.find(({ id }) => id.toLowerCase() === name.toLowerCase().replace(' ', '-'));
  if (!task) throw new Error(`there is no task "${name}"`);
  return task;
}

function precedes(tasks, first, second) {
  const before = new Set(second.after);
  for (const id of before) for (const other of tasks.find((task) => task.id === id).after) before.add(other);
  return before.has(first.id);
}

/** Returns what is wrong, and what differs but is allowed. */
function compare({ tasks }, expected) {
  const counts = { tasks: tasks.length, done: tasks.filter(({ done }) => done).length };
  const faults = Object.entries(counts)
    .filter(([name, count]) => count !== expected[name])
    .map(([name, count]) => `${name}: ${count}, not ${expected[name]}`);
  const notes = [];
  for (const fact of expected.facts ?? []) {
    const [, a, relation, b] = /^(.+) (before|and) (.+?)(?: may be parallel)?$/.exec(fact);
    const [first, second] = [find(tasks, a), find(tasks, b)];
    if (relation === 'before' && !precedes(tasks, first, second)) faults.push(`not so: ${fact}`);
    if (relation === 'and' && (precedes(tasks, first, second) || precedes(tasks, second, first))) {
      notes.push(`${a} and ${b} may be parallel, but run in order`);
    }
  }
  return { faults, notes };
}

for (const [name, expected] of Object.entries(JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8')))) {
  const args = [myco, 'orchestrate', join(folder, name), '--dry-run', '--json'];
  try {
    const plan = JSON.parse(spawnSync(process.execPath, args, { encoding: 'utf8', maxBuffer: Infinity }).stdout);
    if (plan.type === 'error') throw new Error(plan.message);
    const { faults, notes } = compare(plan, expected);
    if (faults.length > 0) throw new Error(faults.join('; '));
    console.log(`ok    ${name}: ${[`${plan.dialect}, ${plan.tasks.length} tasks`, ...notes].join('; ')}`);
  } catch (error) {
    console.log(`FAIL  ${name}: ${error.message}`);
    process.exitCode = 1;
  }
}
