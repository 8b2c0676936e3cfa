import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { TemporalServer } from '../test/support/temporal.ts';
import { setUpMyco } from './contenders.ts';
import { round } from './figures.ts';
import { Home } from './home.ts';
import { msOf, type Launch } from './measure.ts';
import { withModel, type Script } from './model.ts';

/* `npm run bench:fleet -- [scaling] [TASKS]`. It needs `temporal` on the PATH. The server, the remote and the workers share this machine. */

const SCALING = { tasks: 24, jobs: 2, callMs: 5000, checkpointSeconds: 2 };
const LARGE = { tasks: 2000, workers: 2, jobs: 4, callMs: 0, checkpointSeconds: 10 };
/** Each task of the large plan waits for the one that is this far above it. */
const LARGE_WIDTH = 500;

interface Shape {
  tasks: number;
  workers: number;
  /** Of each worker. */
  jobs: number;
  /** A task makes two model calls. */
  callMs: number;
  checkpointSeconds: number;
}

async function run({
  tasks,
  workers,
  jobs,
  callMs,
  checkpointSeconds,
}: Shape): Promise<{ seconds: number; executions: number }> {
  const lines = Array.from({ length: tasks }, (_, index) => {
    const after = index >= LARGE_WIDTH ? `  - after: t${index - LARGE_WIDTH}\n` : '';
    return `- [ ] t${index}: Change a file\n${after}`;
  });
  const home = new Home({ 'plan.md': `---\nverify: "true"\n---\n${lines.join('')}` });
  const git = (...args: string[]): string =>
    execFileSync('git', args, { cwd: home.cwd, env: home.env, encoding: 'utf8' });
  const remote = join(home.folder, 'remote.git');
  git('init', '--quiet', '--bare', remote);
  const script: Script = ({ agent, results }) => {
    const work = { name: 'bash', input: { command: `echo ${agent} >> ${Number(agent.slice(2)) % LARGE_WIDTH}.txt` } };
    return {
      calls: [results.length === 0 ? work : { name: 'report', input: { status: 'done', summary: 'Done.' } }],
      delayMs: callMs,
    };
  };

  const temporal = await TemporalServer.start(home.folder);
  const fleet: ChildProcess[] = [];
  try {
    const seconds = await withModel(script, async (url) => {
      const myco = setUpMyco(home, url, `sandbox.mode = "off"\nfleet.checkpoint_seconds = ${checkpointSeconds}`);
      const launch = (...args: string[]): Launch => ({
        ...myco(...args),
        env: { ...home.env, TEMPORAL_ADDRESS: temporal.address },
      });
      while (fleet.length < workers) {
        const {
          argv: [node = '', ...args],
          cwd,
          env,
        } = launch('worker', '--json', '-j', String(jobs));
        const worker = spawn(node, args, { cwd, env, stdio: ['ignore', 'pipe', 'ignore'] });
        fleet.push(worker);
        await once(worker.stdout, 'data');
        worker.stdout.resume();
      }
      return (await msOf(launch('orchestrate', 'plan.md', '--engine', 'temporal', '--remote', remote))) / 1000;
    });
    const marks = git('log', '--format=%(trailers:key=Myco-Task,valueonly)').split('\n').filter(Boolean);
    if (marks.length !== tasks || new Set(marks).size !== tasks)
      throw new Error(`${marks.length} marks have landed, for ${tasks} tasks.`);
    const [session] = readdirSync(join(home.folder, '.myco/sessions'));
    return { seconds, executions: (await temporal.histories(`myco-${session}`)).length };
  } finally {
    await Promise.all(fleet.map(async (worker) => worker.kill('SIGTERM') && once(worker, 'exit')));
    await temporal.kill();
    home.remove();
  }
}

const parts = process.argv.length > 2 ? process.argv.slice(2) : ['scaling', String(LARGE.tasks)];
console.log(`Node ${process.version}, on ${availableParallelism()} cores of ${cpus()[0]?.model}.`);
for (const part of parts) {
  const shapes =
    part === 'scaling' ? [1, 2, 4].map((workers) => ({ ...SCALING, workers })) : [{ ...LARGE, tasks: Number(part) }];
  for (const shape of shapes) {
    const { tasks, workers, jobs, callMs } = shape;
    const { seconds, executions } = await run(shape);
    const modelSeconds = (Math.ceil(tasks / (workers * jobs)) * 2 * callMs) / 1000;
    console.log(
      `${tasks} tasks, ${workers} × ${jobs} jobs: ${round(seconds)} s, of which the model's ${modelSeconds} s; ${executions} executions.`,
    );
  }
}
