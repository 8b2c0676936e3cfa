import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { EventEmitter, once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Result, Run, SessionEvent, SessionOptions, TaskView } from '../../src/index.ts';
import { resumeSession, startPlan } from '../support/library.ts';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project } from '../support/project.ts';
import { does } from '../support/replies.ts';
import { isInShare } from '../support/share.ts';
import { restoreSnapshot, takeSnapshot, type FolderSnapshot } from './folder-snapshot.ts';

/*
 * Runs one plan, and copies the repository, the worktrees and the session's folder as each record is written. A cut is one of those
 * copies with the rollout up to that record: what a crash would have left. Each cut is put back, resumed, and held to the crash contract.
 *
 * CUTS chooses the cuts: unset for `FEW_CUTS`, `main` for `MAIN_CUTS`, `all`, or a pattern for their names.
 */

const PLANS = {
  'plan.md': plan('test ! -e broken', '- [ ] edit: Edit', '- [ ] nested: Nest\n  - plan: inner.md'),
  'inner.md': '- [ ] inner: Edit too\n',
};

const FEW_CUTS = new RegExp(
  [
    '^after task.returned /edit #[12]$',
    '^before task.saved /nested/inner #1$',
    '^after plan.advanced /nested #1$',
    '^before plan.ended ',
  ].join('|'),
);

/** Wherever files have changed and no record says so yet, and after each record that decides what becomes of some work. */
const MAIN_CUTS = /^before |^after (plan\.(advanced|ended)|task\.(returned|ended)) /;

/** The rollout is rebuilt for each cut, and nothing reads the log. */
const NOT_COPIED = /\/(rollout\.jsonl|myco\.log)$/;

interface Cut {
  /** Such as `after task.phase /edit #2`, for the second record of that type about that task. */
  name: string;
  /** How many whole records the rollout holds. */
  length: number;
  /** Whether the rollout ends with the start of the next record. */
  isTorn: boolean;
  disk: FolderSnapshot;
}

/**
 * The workers. `/edit` fails its gate, and mends that only once `/nested` has merged a change to the same line, so it then has
 * a conflict. A reply depends only on what is on record, and its command can be repeated, so every resume should end the same way.
 */
class Workers {
  #events: SessionEvent[] = [];
  readonly #emitter = new EventEmitter();

  startFrom(events: SessionEvent[]): void {
    this.#events = [...events];
  }

  readonly onEvent = (event: SessionEvent): void => {
    this.#events.push(event);
    this.#emitter.emit('event');
  };

  readonly respond = async ({ agent, turn }: SeenRequest): Promise<Reply> => {
    const run = (command: string) => does(`echo "${agent} ${turn}" >> "$OUT/commands"; ${command}`);
    if (agent === '/nested/inner') {
      await this.#until('task.returned', '/edit');
      return run('echo inner > shared.txt');
    }
    const returns = this.#count('task.returned', '/edit');
    if (returns === 0) return run('echo edit > shared.txt; touch broken');
    await this.#until('task.ended', '/nested');
    return run(returns === 1 ? 'rm -f broken' : 'echo edit and inner > shared.txt');
  };

  #count(type: SessionEvent['type'], task: string): number {
    return this.#events.filter((event) => event.type === type && subjectOf(event) === task).length;
  }

  async #until(type: SessionEvent['type'], task: string): Promise<void> {
    // If `task` ends without the event, the test must fail and not hang.
    while (this.#count(type, task) + this.#count('task.ended', task) === 0) await once(this.#emitter, 'event');
  }
}

test(
  'a plan that is cut at a record resumes, and keeps the crash contract',
  async () => {
    const workers = new Workers();
    const project = await Project.create({
      files: { 'shared.txt': 'start\n' },
      sandbox: 'mode = "off"',
      server: { respond: workers.respond },
    });
    project.write(PLANS);
    const options: SessionOptions = { cwd: project.dir, env: project.env, onEvent: workers.onEvent };

    const { result, folder, disks } = await runAndCopy(project.out, () => startPlan({ ...options, plan: 'plan.md' }));
    const file = join(folder, 'rollout.jsonl');
    const lines = readFileSync(file, 'utf8').split(/(?<=\n)/);
    const records = recordsIn(file);
    const expected = outcomeOf(project, result, records);
    expect(disks.length).toBe(records.length);
    expect(expected).toMatchObject({
      status: 'done',
      landed: true,
      returns: ['/edit GateFailed', '/edit MergeConflict'],
      marks: ['nested/inner', 'nested', 'edit'],
      merges: ['/nested/inner', '/nested', '/edit'],
      files: { 'shared.txt': 'edit and inner\n', 'inner.md': '- [x] inner: Edit too\n' },
      refs: 'refs/heads/main',
      repeatedCommands: [],
    });

    const cuts = chosen(cutsOf(records, disks));
    expect(cuts.length).toBeGreaterThan(0);
    const firstResumable = lines.findIndex((line) => line.includes('"type":"plan.commissioned"')) + 1;
    for (const { name, length, isTorn, disk } of cuts) {
      restoreSnapshot(project.out, disk);
      writeFileSync(file, lines.slice(0, length).join('') + (isTorn ? lines[length]!.slice(0, 20) : ''));
      if (length < firstResumable) {
        await expect.soft(resumeSession(options), name).rejects.toThrow('on record');
        continue;
      }

      const before = records.slice(0, length);
      workers.startFrom(before);
      const asked = project.server.requests.length;
      const resumed = await (await resumeSession(options)).result;
      const after = recordsIn(file);
      expect.soft(outcomeOf(project, resumed, after), name).toEqual(expected);
      expect.soft(after.slice(0, length), name).toEqual(before);
      const paidTwice = project.server.requests
        .slice(asked)
        .filter(({ agent, turn }) => turn < only(before, 'reply').filter((reply) => reply.agent === agent).length);
      expect
        .soft(
          paidTwice.map(({ agent, turn }) => `${agent} ${turn}`),
          name,
        )
        .toEqual([]);
    }
    if (process.env.CUTS) console.log(`Resumed ${cuts.length} cuts of ${records.length} records.`);
  },
  process.env.CUTS ? 1_200_000 : undefined,
);

/** `disks[i]` is what `top` held when record `i + 1` had just been written, and nothing had yet followed from it. */
async function runAndCopy(top: string, start: () => Promise<Run>) {
  const disks: FolderSnapshot[] = [];
  const copy = (message: unknown): void => {
    if ((message as { stage: string }).stage === 'written') disks.push(takeSnapshot(top, NOT_COPIED, disks.at(-1)));
  };
  subscribe('myco:rollout', copy);
  try {
    const run = await start();
    return { result: await run.result, folder: run.folder, disks };
  } finally {
    unsubscribe('myco:rollout', copy);
  }
}

/** A cut after each record. If files have changed since the last record, there is also one before it, where that work is not on record. */
function cutsOf(records: SessionEvent[], disks: FolderSnapshot[]): Cut[] {
  const seen: string[] = [];
  return records.flatMap((record, index) => {
    const label = `${record.type} ${subjectOf(record)}`;
    seen.push(label);
    const name = `${label} #${seen.filter((other) => other === label).length}`;
    const disk = disks[index]!;
    const after = { name: `after ${name}`, length: index + 1, isTorn: false, disk };
    if (index === 0 || disk === disks[index - 1]) return [after];
    return [{ name: `before ${name}`, length: index, isTorn: true, disk }, after];
  });
}

function chosen(cuts: Cut[]): Cut[] {
  const matching = (pattern: RegExp) => cuts.filter(({ name }) => pattern.test(name));
  const { CUTS } = process.env;
  if (CUTS === 'main')
    return [...new Set([...matching(FEW_CUTS), ...matching(MAIN_CUTS).filter((_, index) => isInShare(index))])];
  if (CUTS) return CUTS === 'all' ? cuts : matching(new RegExp(CUTS));
  expect(matching(FEW_CUTS)).toHaveLength(6);
  return matching(FEW_CUTS);
}

/** All that must be the same however the run was cut. */
function outcomeOf(project: Project, { status, landed, resumable, error, tasks }: Result, records: SessionEvent[]) {
  const outcomes = (views: TaskView[]): string[] =>
    views.flatMap((view) => [`${view.path} ${view.status}, attempt ${view.attempts}`, ...outcomes(view.subtasks)]);
  const commands = project.sign('commands').trimEnd().split('\n');
  const checkout = readdirSync(project.dir).filter((name) => name !== '.git');
  return {
    status,
    landed,
    resumable,
    error,
    tasks: outcomes(tasks),
    returns: only(records, 'task.returned').map((record) => `${record.task} ${record.error.code}`),
    merges: only(records, 'plan.advanced').flatMap(({ task }) => task ?? []),
    ends: only(records, 'task.ended').map(subjectOf),
    marks: project.merged(),
    tree: project.git('rev-parse', 'HEAD^{tree}'),
    files: Object.fromEntries(checkout.map((name) => [name, project.read(name)])),
    uncommitted: project.git('status', '--porcelain'),
    refs: project.git('for-each-ref', '--format=%(refname)'),
    leftOver: readdirSync(project.out, { recursive: true, encoding: 'utf8' }).filter((path) =>
      /\.lock$|\/sessions\/\w+\/(work|tmp)\/|^myco-worktrees\/./.test(path),
    ),
    repeatedCommands: commands.filter((command, index) => commands.indexOf(command) < index),
  };
}

/** Includes the two types of record that are not events, which nothing here looks into. */
function recordsIn(file: string): SessionEvent[] {
  const lines = readFileSync(file, 'utf8').trimEnd().split('\n');
  return lines.map((line) => JSON.parse(line) as SessionEvent);
}

function only<Type extends SessionEvent['type']>(records: SessionEvent[], type: Type) {
  return records.filter((record): record is Extract<SessionEvent, { type: Type }> => record.type === type);
}

/** The address of the task, agent or plan that a record is about. */
function subjectOf(record: SessionEvent): string {
  const { task, agent, to, plan: owner } = record as Partial<Record<'task' | 'agent' | 'to' | 'plan', string>>;
  return task ?? agent ?? to ?? (record.type === 'session' ? undefined : owner) ?? '/';
}
