/* Plans on a large project, with default settings: the sandbox is on, and so are the checks that cost no tokens. */
import { execFileSync } from 'node:child_process';
import { setUpMyco } from './contenders.ts';
import { atMost, round, untargeted } from './figures.ts';
import { withHome, type Home } from './home.ts';
import { countPrograms, measure, msOf, type Cost, type Launch } from './measure.ts';
import { withModel } from './model.ts';
import { changeFile, lineOf, pathOf, sources } from './sources.ts';
import { asCommand } from './steps.ts';
import { verifyEdits, Workload, type Work } from './workload.ts';

const [FILES, MANY_FILES] = [5000, 50_000];
const CALL_MS = 2000;
const GATE = 'true';

/** Each task waits for two of the layer before, so that in the end it waits for all. */
interface Shape {
  layers: number;
  /** Also how many tasks run at once. */
  width: number;
  files: number;
}

const changeAndReport: Work = (task) => [...changeFile(task), [{ does: 'report' }]];

const twoCommandsAndReport: Work = (task) => [
  [{ does: 'run', command: `cat ${pathOf(0)}`, shows: lineOf(0, 0) }],
  [{ does: 'run', command: `echo ${task} > ${task}.txt`, shows: '' }],
  [{ does: 'report' }],
];

export async function hundredTasks(): Promise<void> {
  const shape = { layers: 10, width: 10, files: FILES };
  const own = await orchestrate(shape, new Workload(changeAndReport, CALL_MS), measure);
  const script = await runSerialScript(shape);
  const modelSeconds = (shape.layers * changeAndReport(0).length * CALL_MS) / 1000;
  atMost(
    "100 tasks on 5,000 files: makespan, to the critical path's model time",
    own.seconds / modelSeconds,
    1.15,
    `${round(own.seconds)} and ${modelSeconds} s`,
  );
  const parallel = await timeParallelScript(shape);
  untargeted("The parallel script's makespan, to that model time", parallel / modelSeconds, `${round(parallel)} s`);
  atMost(
    "100 tasks on 5,000 files: CPU, to the serial script's",
    own.cpuSeconds / script.cpuSeconds,
    1.25,
    `${round(own.cpuSeconds)} and ${round(script.cpuSeconds)} s`,
  );
}

export async function programs(): Promise<void> {
  for (const width of [10, 2]) {
    const count = (layers: number): Promise<number> =>
      orchestrate({ layers, width, files: FILES }, new Workload(twoCommandsAndReport), countPrograms);
    const [few, many] = [await count(2), await count(5)];
    atMost(
      `Programs started for a task, sandbox on, ${width} tasks at a time`,
      (many - few) / (3 * width),
      28,
      `${few} for ${2 * width} tasks, and ${many} for ${5 * width}`,
    );
  }
}

/** The target is 2, or the serial script's own ratio if that is higher. */
export async function largeProject(): Promise<void> {
  const [small, large] = [await cpuOfATask(FILES), await cpuOfATask(MANY_FILES)];
  const detail = (who: 'own' | 'script'): string => `${round(large[who])} and ${round(small[who])} s`;
  atMost(
    'CPU a task at 50,000 files, to that at 5,000',
    large.own / small.own,
    Math.max(2, round(large.script / small.script)),
    `${detail('own')}. The serial script: ${detail('script')}, which is ${round(large.script / small.script)} times`,
  );
}

/** myco's is the growth from a short plan to a longer one. The script does nothing only once. */
async function cpuOfATask(files: number): Promise<{ own: number; script: number }> {
  const [short, long, width] = [2, 12, 2];
  const cpuOf = async (layers: number): Promise<number> =>
    (await orchestrate({ layers, width, files }, new Workload(changeAndReport), measure)).cpuSeconds;
  return {
    own: ((await cpuOf(long)) - (await cpuOf(short))) / ((long - short) * width),
    script: (await runSerialScript({ layers: short, width, files })).cpuSeconds / (short * width),
  };
}

function orchestrate<Result>(
  shape: Shape,
  workload: Workload,
  run: (launch: Launch) => Promise<Result>,
): Promise<Result> {
  const { layers, width } = shape;
  return inProject(shape, async (home) => {
    const result = await withModel(workload.script, (url) =>
      run(setUpMyco(home, url)('orchestrate', 'plan.md', '--jobs', String(width))),
    );
    workload.verify(home, layers * width);
    const landed = git(home, 'log', '--format=%(trailers:key=Myco-Task,valueonly)').match(/^t\d+$/gm)?.length;
    if (landed !== layers * width) throw new Error(`${landed} of ${layers * width} tasks have landed.`);
    return result;
  });
}

/** The floor for a plan: the same work, a layer at a time, with git alone. It has no model, sandbox, log or merged gate. */
function runSerialScript(shape: Shape): Promise<Cost> {
  const work = (task: number): string[] => [
    `git worktree add --quiet -b t${task} ../t${task}`,
    `cd ../t${task}`,
    ...changeFile(task).flat().map(asCommand),
    GATE,
    `git add --all && git commit --quiet --message t${task}`,
    'cd ../project',
  ];
  const merge = (task: number): string[] => [`git merge --quiet --no-edit t${task}`, `git worktree remove ../t${task}`];
  const layers = layersOf(shape);
  const lines = layers.flatMap((tasks) => [...tasks.flatMap(work), ...tasks.flatMap(merge)]);
  return inProject(shape, async (home) => {
    const cost = await measure(home.launch(['bash', '-e', '-c', lines.join('\n')]));
    verifyEdits(home, layers.flat().flatMap(changeFile).flat());
    return cost;
  });
}

/**
 * What a makespan can be on this machine: each task starts once those before it have merged, and sleeps for each model call. A column of tasks
 * shares a worktree, and a merge touches no file. Nothing is checked, confined or logged.
 */
function timeParallelScript(shape: Shape): Promise<number> {
  const merge = `git update-ref refs/heads/merged "$(git commit-tree "$(git merge-tree --write-tree merged HEAD)" -p merged -p HEAD -m Merge)"`;
  const scriptOf = (task: number, worktree = `../${task % shape.width}`): string[] => [
    task < shape.width
      ? `git worktree add --quiet --detach ${worktree} merged`
      : `git -C ${worktree} reset --quiet --hard merged`,
    `cd ${worktree}`,
    ...changeAndReport(task).flatMap((steps) => [`sleep ${CALL_MS / 1000}`, ...steps.map(asCommand)]),
    GATE,
    `git add --all && git commit --quiet --message t${task}`,
    `flock ../.gitconfig -c '${merge}'`,
  ];
  return inProject(shape, async (home) => {
    const run = (lines: string[]): Promise<number> => msOf(home.launch(['bash', '-e', '-c', lines.join('\n')]));
    const start = performance.now();
    git(home, 'branch', 'merged');
    const ends: Promise<number>[] = [];
    for (const task of layersOf(shape).flat())
      ends.push(
        Promise.all(tasksBefore(task, shape).flatMap((other) => ends[other] ?? [])).then(() => run(scriptOf(task))),
      );
    await Promise.all(ends);
    const removals = Array.from({ length: shape.width }, (_, column) => run([`rm -rf ../${column}`]));
    await Promise.all([run(['git merge --quiet merged']), ...removals]);
    const seconds = (performance.now() - start) / 1000;
    verifyEdits(home, layersOf(shape).flat().flatMap(changeFile).flat());
    return seconds;
  });
}

function inProject<Result>(shape: Shape, work: (home: Home) => Promise<Result>): Promise<Result> {
  return withHome({ ...sources(shape.files), 'plan.md': planOf(shape) }, (home) => {
    // Otherwise the disk would still be writing the project during the run.
    execFileSync('sync', ['--file-system', home.folder]);
    return work(home);
  });
}

function planOf(shape: Shape): string {
  const itemOf = (task: number): string => {
    const before = tasksBefore(task, shape).map((other) => `t${other}`);
    const after = before.length > 0 ? `  - after: ${before.join(', ')}\n` : '';
    return `- [ ] t${task}: Change a file\n  Do #task ${task}.\n${after}`;
  };
  return `---\nverify: "${GATE}"\n---\n${layersOf(shape).flat().map(itemOf).join('')}`;
}

function tasksBefore(task: number, { width }: Shape): number[] {
  const [above, column] = [task - width, task % width];
  return above < 0 ? [] : [above, above - column + ((column + 1) % width)];
}

function layersOf({ layers, width }: Shape): number[][] {
  return Array.from({ length: layers }, (_, layer) =>
    Array.from({ length: width }, (__, column) => layer * width + column),
  );
}

function git(home: Home, ...args: string[]): string {
  return execFileSync('git', args, { cwd: home.cwd, env: home.env, encoding: 'utf8' });
}
