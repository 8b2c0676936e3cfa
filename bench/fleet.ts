/* `npm run bench:fleet -- [scaling] [TASKS]`. It needs `temporal` on the PATH. */
import { availableParallelism, cpus } from 'node:os';
import { round } from './figures.ts';
import { runOnFleet } from './fleet-plans.ts';

const SCALING = { tasks: 24, jobs: 2, callMs: 5000, checkpointSeconds: 2 };
const LARGE = { tasks: 2000, workers: 2, jobs: 4, callMs: 0, checkpointSeconds: 10 };

const parts = process.argv.length > 2 ? process.argv.slice(2) : ['scaling', String(LARGE.tasks)];
console.log(`Node ${process.version}, on ${availableParallelism()} cores of ${cpus()[0]?.model}.`);
for (const part of parts) {
  const shapes =
    part === 'scaling' ? [1, 2, 4].map((workers) => ({ ...SCALING, workers })) : [{ ...LARGE, tasks: Number(part) }];
  for (const shape of shapes) {
    const { tasks, workers, jobs, callMs } = shape;
    const { seconds, executions } = await runOnFleet(shape);
    const modelSeconds = (Math.ceil(tasks / (workers * jobs)) * 2 * callMs) / 1000;
    console.log(
      `${tasks} tasks, ${workers} × ${jobs} jobs: ${round(seconds)} s, of which the model's ${modelSeconds} s; ${executions} executions.`,
    );
  }
}
