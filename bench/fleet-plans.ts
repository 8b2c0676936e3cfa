/* Plans on a fleet whose server, remote and workers share this machine. */
import { execFileSync, spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { TemporalServer } from '../test/support/temporal.ts';
import { setUpMyco } from './contenders.ts';
import { atMost } from './figures.ts';
import { Home } from './home.ts';
import { msOf, type Launch } from './measure.ts';
import { withModel, type Script } from './model.ts';

/** Each task waits for the one that is this far above it. */
const WIDTH = 500;

interface Shape {
  tasks: number;
  workers: number;
  /** Of each worker. */
  jobs: number;
  /** A task makes two model calls. */
  callMs: number;
  checkpointSeconds: number;
  setup?: string;
}

interface Outcome {
  seconds: number;
  executions: number;
  /** The folder of each run of `LOGGED_SETUP`. */
  setups: string[];
}

const LOGGED_SETUP = 'pwd >> ~/setups';

/** `setup` may run once a worktree. A worker has a worktree for each job, and keeps two more for each while their work merges. */
export async function setups(): Promise<void> {
  if (spawnSync('temporal', ['--version']).error)
    return console.error('The row for a fleet needs `temporal` on the PATH.');
  const shape = { tasks: 20, workers: 1, jobs: 2, callMs: 1000, checkpointSeconds: 2, setup: LOGGED_SETUP };
  const { setups: folders } = await runOnFleet(shape);
  const ofTasks = folders.filter((folder) => folder.includes('/trees/'));
  const worktrees = new Set(ofTasks).size;
  atMost(
    `On a fleet, unconfined: runs of \`setup\` in the tasks' worktrees, for ${shape.tasks} tasks, ${shape.jobs} at a time`,
    ofTasks.length,
    Math.min(worktrees, 3 * shape.jobs),
    `In ${worktrees} worktrees. The base check and the merges, each in a fresh checkout, ran it ${folders.length - ofTasks.length} times more`,
  );
}

export async function runOnFleet({
  tasks,
  workers,
  jobs,
  callMs,
  checkpointSeconds,
  setup = 'none',
}: Shape): Promise<Outcome> {
  const lines = Array.from({ length: tasks }, (_, index) => {
    const after = index >= WIDTH ? `  - after: t${index - WIDTH}\n` : '';
    return `- [ ] t${index}: Change a file\n${after}`;
  });
  const home = new Home({ 'plan.md': `---\nverify: "true"\nsetup: ${setup}\n---\n${lines.join('')}` });
  home.write('setups', '');
  const git = (...args: string[]): string =>
    execFileSync('git', args, { cwd: home.cwd, env: home.env, encoding: 'utf8' });
  const remote = join(home.folder, 'remote.git');
  git('init', '--quiet', '--bare', remote);
  const script: Script = ({ agent, results }) => {
    const work = { name: 'bash', input: { command: `echo ${agent} >> ${Number(agent.slice(2)) % WIDTH}.txt` } };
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
    const executions = (await temporal.histories(`myco-${session}`)).length;
    return { seconds, executions, setups: home.read('setups').match(/.+/g) ?? [] };
  } finally {
    await Promise.all(fleet.map(async (worker) => worker.kill('SIGTERM') && once(worker, 'exit')));
    await temporal.kill();
    home.remove();
  }
}
