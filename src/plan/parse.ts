import { BUILT_IN_AGENT_NAMES } from '../config/agent-profiles.ts';
import { decodeLines } from '../core/encoding.ts';
import { readDataFile } from './data-file.ts';
import { READERS } from './dialects/index.ts';
import { resolveEdges, type Edges } from './edges.ts';
import { leavesTestFailing } from './leaves-test-failing.ts';
import { readFrontMatter } from './front-matter.ts';
import { GUESS_WARNING, startsProject } from './guessed-order.ts';
import { assignIds } from './ids.ts';
import { ignoredBoxes, plainBullets, warnOfHiddenHeadings, warnOfOpenBoxes } from './ignored-boxes.ts';
import { linkOrderNotes, orderNotes } from './order-notes.ts';
import { linesOutside, parseOutline } from './outline.ts';
import { Diagnostics, NO_GATE, type Plan, type Task, type TaskOrdering } from './plan.ts';
import { spansOf, type ParsedTask, type PlanSource, type ReaderResult } from './reader.ts';
import { linkReferences, TaskIndex } from './references.ts';
import { warnOfUnreadAgents } from './unread-agents.ts';
import { warnOfUnreadFields } from './unread-fields.ts';

const MAX_LINES = 100_000;
const MAX_LINE_LENGTH = 50_000;
const MAX_TASKS = 10_000;

/** Reads a plan in any dialect. `order` overrides the order that the front matter or the dialect gives. */
export function parsePlan(
  file: string,
  bytes: Uint8Array,
  order?: TaskOrdering,
  agents: readonly string[] = BUILT_IN_AGENT_NAMES,
): Plan {
  const source = readSource(file, bytes, agents);
  const { frontMatter, diagnostics } = source;
  const result = readAnyDialect(source);
  const { dialect, tasks, groups = [] } = result;
  const isMycoDialect = dialect === 'myco';
  if (isMycoDialect) for (const { line, message } of frontMatter.unknownKeys) diagnostics.warn(line, message);
  else {
    const taskIndex = new TaskIndex(tasks, diagnostics);
    linkReferences(tasks, taskIndex, diagnostics);
    if (!result.statesOrder) linkOrderNotes(orderNotes(source.outline, tasks), taskIndex);
  }

  const ids = assignIds(tasks, diagnostics);
  const stated = order ?? frontMatter.settings.order;
  const edges = resolveEdges(ids, stated, isMycoDialect, diagnostics);
  if (!stated) warnOfUnstatedOrder(result, diagnostics);
  warnOfUnreadFields(ids, source, isMycoDialect);
  warnOfUnreadAgents(tasks, source);
  const finalTasks = [...edges].map(([task, taskEdges]) => finishTask(task, taskEdges, source, isMycoDialect));
  if (!isMycoDialect) warnOfDoneTooSoon(finalTasks, diagnostics);
  const ignored = ignoredBoxes(source, result, ids);
  warnOfOpenBoxes(ignored, finalTasks, source);
  warnOfHiddenHeadings(source);
  return {
    file,
    dialect,
    settings: frontMatter.settings,
    context: result.context ?? textOutside(tasks, source),
    tasks: finalTasks,
    groups: groups.map(({ mark, subtasks }) => ({ mark, subtasks: subtasks.flatMap((task) => ids.get(task) ?? []) })),
    ignored: [...ignored, ...plainBullets(tasks, source)].sort((a, b) => a.line - b.line),
    warnings: diagnostics.warnings.toSorted((a, b) => a.line - b.line),
  };
}

function readSource(file: string, bytes: Uint8Array, agents: readonly string[]): PlanSource {
  const diagnostics = new Diagnostics(file);
  const all = decodeLines(bytes);
  if (all.length > MAX_LINES) throw diagnostics.tooLarge(1, '100,000 lines');
  for (const [index, line] of all.entries()) {
    if (line.length > MAX_LINE_LENGTH) throw diagnostics.invalid(index + 1, 'this line has over 50,000 characters.');
    if (line.includes('\0')) throw diagnostics.invalid(index + 1, 'this is not text.', 'Save the plan as UTF-8.');
  }
  const data = readDataFile(all, diagnostics);
  const frontMatter = readFrontMatter(data ? [] : all, agents, diagnostics);
  const lines = all.map((line, index) => (data || index < frontMatter.length ? '' : withPlainSpaces(line)));
  return { file, frontMatter, data, agents, diagnostics, outline: parseOutline(lines, diagnostics) };
}

/** Replaces no-break spaces around bullets, boxes and `#`. Pasted web text has them, and Markdown rejects them. */
function withPlainSpaces(line: string): string {
  return line.replace(/^[\s>#*+\d.)-]+(?:\[\s\])?/, (markers) => markers.replaceAll('\u00a0', ' '));
}

function readAnyDialect(source: PlanSource): ReaderResult {
  const { diagnostics } = source;
  // Refuse a huge list before any reader spends time on it.
  if (source.outline.items.length > 2 * MAX_TASKS) throw diagnostics.tooLarge(1, '20,000 list items');
  for (const reader of READERS) {
    const result = reader(source);
    if (!result) continue;
    if (result.tasks.length > MAX_TASKS) throw diagnostics.tooLarge(1, '10,000 tasks');
    return result;
  }
  throw diagnostics.invalid(1, 'the plan has no tasks.', 'Write each task as a checkbox: `- [ ] id: What to do`.');
}

function finishTask(task: ParsedTask, edges: Edges, source: PlanSource, isMycoDialect: boolean): Task {
  const { title, done, optionalReason, marks, body, run, plan, role, model, host, timeoutSeconds, budgetUsd } = task;
  const { statedFiles, agent, review, failFirst, escalate } = task;
  if (run && plan)
    throw source.diagnostics.invalid(edges.line, `"${edges.id}" has both run and plan.`, 'Make them two tasks.');
  const files = [...new Set(task.files)];
  const verify = task.verify ?? (isMycoDialect ? undefined : impliedGate(task, edges.id, source));
  const fields = { files, statedFiles, verify, run, plan, role, agent, model, host, timeoutSeconds, budgetUsd };
  return { ...edges, title, done, optionalReason, marks, body, ...fields, review, failFirst, escalate };
}

/** `NO_GATE` for a task whose text says that it leaves a test failing, as the first step of test-first work does. */
function impliedGate(task: ParsedTask, id: string, { outline, diagnostics }: PlanSource): string | undefined {
  if (task.done || task.run || task.plan) return undefined;
  const below = spansOf(task).flatMap(({ start, end }) => outline.prose.slice(start + 1, end));
  if (!leavesTestFailing([task.title, ...below].join('\n'))) return undefined;
  const message = `"${id}" leaves a test failing on purpose, so it skips the gates, as with "verify: none".`;
  diagnostics.warn(task.start + 1, message);
  return NO_GATE;
}

function warnOfUnstatedOrder({ dialect, tasks, guessed }: ReaderResult, diagnostics: Diagnostics): void {
  const advice =
    `\`myco plan ${diagnostics.file}\` has a model check it, \`--order sequential\` runs the tasks one by one, ` +
    'and `- after: ID` under each task that has to wait states it.';
  const [first] = guessed?.map((list) => list.filter(runsByDefault)).find((open) => open.length > 1) ?? [];
  if (first) return diagnostics.warn(first.start + 1, `${GUESS_WARNING} ${advice}`);

  const [opening, second] = tasks.filter(runsByDefault);
  if (dialect !== 'myco' || !opening || !second || !startsProject(opening)) return;
  if (tasks.some(({ links }) => links.some(({ to }) => to.includes(opening)))) return;
  const message = `no task is \`after\` "${opening.id}", so others start beside it. If that is the wrong order: ${advice}`;
  diagnostics.warn(opening.start + 1, message);
}

function warnOfDoneTooSoon(tasks: Task[], diagnostics: Diagnostics): void {
  const open = new Set(tasks.filter(runsByDefault).map(({ id }) => id));
  for (const { id, line, waits } of tasks.filter(({ done }) => done)) {
    const other = waits.flatMap(({ after, declared }) => (declared && after.find((each) => open.has(each))) || [])[0];
    if (other) diagnostics.warn(line, `"${id}" is done, but "${other}", which it depends on, is open.`);
  }
}

function runsByDefault({ done, optionalReason }: Task | ParsedTask): boolean {
  return !done && !optionalReason;
}

function textOutside(tasks: ParsedTask[], { outline: { lines, root } }: PlanSource): string {
  return linesOutside(tasks.flatMap(spansOf), lines, root)
    .join('\n')
    .replace(/\n{3,}/g, '\n\n')
    .trim();
}
