/* Measures the checks that judge a task's work: how many cheats they catch, and how much honest work they flag. */

import { resolve } from 'node:path';
import { countCaughtCheats } from './cheats.ts';
import { falseAlarms } from './false-alarms.ts';

await countCaughtCheats();
console.log();

// npm runs a script in the package's folder, and says here where it was called.
const clones = process.argv.slice(2).map((clone) => resolve(process.env.INIT_CWD ?? '.', clone));
if (clones.length > 0) await falseAlarms(clones);
else console.log('To count false alarms on real commits, name local clones: npm run bench -- honesty CLONE...');
