/* The plan of a night: its tasks, what must become of each, and the faults that are to strike. */

/** Each kind of task, and how it must end. `workers.ts` has what its worker does. */
export const ENDINGS = {
  plain: 'lands',
  flaky: 'lands',
  lazy: 'lands',
  loops: 'lands',
  hard: 'lands',
  needs: 'lands',
  idle: 'failed',
  hopeless: 'failed',
  wasteful: 'failed',
  asks: 'question',
  stranded: 'never starts',
  last: 'lands',
  edited: 'lands',
  added: 'lands',
  removed: 'never starts',
} as const;
export type Kind = keyof typeof ENDINGS;

export const FAULTS = [
  'outage',
  'long outage',
  'brown-out',
  'rate limit',
  'usage limit',
  'full disk',
  'long full disk',
  'freeze',
  'kill',
  'plan edit',
] as const;
export type Fault = (typeof FAULTS)[number];

export interface Task {
  id: string;
  kind: Kind;
  after: string[];
  /** The faults that this task's requests set off, one after another. */
  faults: Fault[];
}

/** The task that keeps the run alive until every fault is over. */
export const LAST = 'last-0';
export const FEWEST_TASKS = 15;
export const NEW_WORDING = 'in green';
/** The budget of each wasteful task, whose worker never stops. */
export const TASK_BUDGET_USD = 0.05;

const AWKWARD: Kind[] = ['flaky', 'lazy', 'loops', 'hard', 'needs', 'idle', 'hopeless', 'wasteful', 'asks'];
/** The kinds that other tasks may come after, and that may set off a fault. */
const DEPENDABLE: Kind[] = ['plain', 'flaky'];
/** Each awkward kind, and each fault but the edit, comes once for so many tasks. */
const TASKS_A_SET = 50;
const KILLS_A_SET = 3;

/** Fails the first time that it sees each `.flaky` file, and whenever `broken` exists. */
const GATE = 'for f in *.flaky; do test -e $f && mkdir "$OUT/$f" 2>/dev/null && exit 1; done; test ! -e broken';

export const kindOf = (id: string) => id.split('-')[0] as Kind;

/** `size` tasks, and the one that the edit adds. */
export function tasksOf(size: number, random: () => number): Task[] {
  const pick = <T>(items: T[]): T => items[Math.floor(random() * items.length)]!;
  const shuffled = <T>(items: T[]): T[] =>
    items
      .map((item) => [random(), item] as const)
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  const inEachSet = <T>(items: T[]): T[] => Array.from({ length: Math.ceil(size / TASKS_A_SET) }, () => items).flat();
  const tasks: Task[] = [];
  const add = (kind: Kind, after: Task[], id = `${kind}-${tasks.length + 1}`): Task =>
    tasks[tasks.push({ id, kind, after: after.map((task) => task.id), faults: [] }) - 1]!;
  const ofKinds = (kinds: Kind[]) => tasks.filter(({ kind }) => kinds.includes(kind));

  const [awkward, stranded] = [inEachSet(AWKWARD), inEachSet<Kind>(['stranded'])];
  const closing: Kind[] = ['edited', 'removed', 'added'];
  const plain = Array<Kind>(size - awkward.length - stranded.length - closing.length).fill('plain');
  for (const kind of shuffled([...awkward, ...plain])) {
    const earlier = ofKinds(DEPENDABLE);
    add(kind, earlier.length > 0 && random() < 0.3 ? [pick(earlier)] : []);
  }
  for (const kind of stranded) add(kind, [pick(ofKinds(['idle', 'hopeless', 'asks']))]);

  const repeated = FAULTS.filter((fault) => fault !== 'plan edit' && fault !== 'kill');
  const faults = inEachSet<Fault>([...repeated, ...Array<Fault>(KILLS_A_SET).fill('kill')]);
  for (const fault of shuffled<Fault>([...faults, 'plan edit'])) pick(ofKinds(DEPENDABLE)).faults.push(fault);
  const triggers = tasks.filter((task) => task.faults.length > 0);
  const last = add('last', triggers, LAST);
  for (const kind of closing) add(kind, [last]);
  return tasks;
}

/** The plan's file, as it is at first or after the user's edit. `settings` are lines of its front matter. */
export function planOf(tasks: Task[], settings: string[], version: 'first' | 'edited', hasBudgets: boolean): string {
  const lines = tasks
    .filter(({ kind }) => kind !== (version === 'first' ? 'added' : 'removed'))
    .flatMap(({ id, kind, after }) => [
      `- [ ] ${id}: Write ${id}.txt${kind === 'edited' && version === 'edited' ? ` ${NEW_WORDING}` : ''}`,
      ...(after.length > 0 ? [`  - after: ${after.join(', ')}`] : []),
      ...(kind === 'wasteful' && hasBudgets ? [`  - budget: $${TASK_BUDGET_USD}`] : []),
    ]);
  return ['---', `verify: '${GATE}'`, ...settings, '---', ...lines, ''].join('\n');
}
