import { READERS } from './dialects/index.ts';
import type { ParsedTask, Reading, Source } from './reader.ts';
import { readDataFile } from './data-file.ts';
import { settleEdges } from './edges.ts';
import { decodeLines } from '../core/encoding.ts';
import { leavesTestFailing } from './failing-test.ts';
import { readFrontMatter } from './front-matter.ts';
import { startsProject } from './guessed-order.ts';
import { assignIds } from './ids.ts';
import { flagHiddenHeadings, flagOpenBoxes, ignoredBoxes, plainBullets } from './ignored.ts';
import { linkOrderNotes, orderNotes } from './order-notes.ts';
import { linesOutside, outline } from './outline.ts';
import { Diagnostics, NO_GATE, type TaskOrdering, type Plan, type Task } from './plan.ts';
import { TaskIndex, linkReferences } from './references.ts';
import { flagUnreadFields } from './unread-fields.ts';

const MAX_LINES = 100_000;
const MAX_LINE_LENGTH = 50_000;
const MAX_TASKS = 10_000;

/** Reads a plan in whichever dialect it is written. `order` overrides the front matter's, and the dialect's. */
export function parsePlan(file: string, bytes: Uint8Array, order?: TaskOrdering): Plan {
  const source = sourceOf(file, bytes);
  const { frontMatter, diagnostics } = source;
  const reading = read(source);
  const { dialect, drafts, groups = [] } = reading;
  const isOwnForm = dialect === 'myco';
  if (isOwnForm) for (const { line, message } of frontMatter.strangers) diagnostics.warn(line, message);
  else {
    const directory = new TaskIndex(drafts, diagnostics);
    linkReferences(drafts, directory, diagnostics);
    if (!reading.statesOrder) linkOrderNotes(orderNotes(source.outline, drafts), directory);
  }

  const ids = assignIds(drafts, diagnostics);
  const stated = order ?? frontMatter.settings.order;
  const edges = settleEdges(ids, stated, isOwnForm, diagnostics);
  if (!stated) flagUnstatedOrder(reading, diagnostics);
  flagUnreadFields(ids, source, isOwnForm);
  const tasks = [...edges].map(([draft, settled]) => taskOf(draft, settled, source, isOwnForm));
  if (!isOwnForm) flagDoneTooSoon(tasks, diagnostics);
  const ignored = ignoredBoxes(source.outline, reading, ids);
  flagOpenBoxes(ignored, tasks, source);
  flagHiddenHeadings(source);
  return {
    file,
    dialect,
    settings: frontMatter.settings,
    context: reading.context ?? textOutside(drafts, source),
    tasks,
    groups: groups.map(({ mark, members }) => ({ mark, members: members.flatMap((member) => ids.get(member) ?? []) })),
    ignored: [...ignored, ...plainBullets(drafts, source)].sort((a, b) => a.line - b.line),
    warnings: diagnostics.warnings.toSorted((a, b) => a.line - b.line),
  };
}

function sourceOf(file: string, bytes: Uint8Array): Source {
  const diagnostics = new Diagnostics(file);
  const all = decodeLines(bytes);
  if (all.length > MAX_LINES)
    throw diagnostics.invalid(1, 'the plan has over 100,000 lines.', 'Split it into several.');
  for (const [index, line] of all.entries()) {
    if (line.length > MAX_LINE_LENGTH) throw diagnostics.invalid(index + 1, 'this line has over 50,000 characters.');
    if (line.includes('\0')) throw diagnostics.invalid(index + 1, 'this is not text.', 'Save the plan as UTF-8.');
  }
  const data = readDataFile(all, diagnostics);
  const frontMatter = readFrontMatter(data ? [] : all, diagnostics);
  const lines = all.map((line, index) => (data || index < frontMatter.length ? '' : withPlainSpaces(line)));
  return { file, frontMatter, data, diagnostics, outline: outline(lines, diagnostics) };
}

/** Text pasted from a page has no-break spaces, which Markdown does not accept around a bullet, in a box or after a `#`. */
function withPlainSpaces(line: string): string {
  return line.replace(/^[\s>#*+\d.)-]+(?:\[\s\])?/, (markers) => markers.replaceAll('\u00a0', ' '));
}

function read(source: Source): Reading {
  const { diagnostics } = source;
  const tooMany = (what: string): Error =>
    diagnostics.invalid(1, `the plan has over ${what}.`, 'Split it into several.');
  // No reader is left to work through a list that is hopelessly long.
  if (source.outline.items.length > 2 * MAX_TASKS) throw tooMany('20,000 list items');
  for (const reader of READERS) {
    const reading = reader(source);
    if (!reading) continue;
    if (reading.drafts.length > MAX_TASKS) throw tooMany('10,000 tasks');
    return reading;
  }
  throw diagnostics.invalid(1, 'the plan has no tasks.', 'Write each task as a checkbox: `- [ ] id: What to do`.');
}

function taskOf(
  draft: ParsedTask,
  edges: Pick<Task, 'id' | 'line' | 'after' | 'waits'>,
  source: Source,
  isOwnForm: boolean,
): Task {
  const { title, done, aside, marks, body, run, plan, role, model, host, timeoutSeconds, budgetUsd } = draft;
  if (run && plan)
    throw source.diagnostics.invalid(edges.line, `"${edges.id}" has both run and plan.`, 'Make them two tasks.');
  const files = [...new Set(draft.files)];
  const verify = draft.verify ?? (isOwnForm ? undefined : impliedGate(draft, edges.id, source));
  return {
    ...edges,
    title,
    done,
    aside,
    marks,
    body,
    files,
    verify,
    run,
    plan,
    role,
    model,
    host,
    timeoutSeconds,
    budgetUsd,
  };
}

function impliedGate(draft: ParsedTask, id: string, { outline, diagnostics }: Source): string | undefined {
  if (draft.done || draft.run || draft.plan) return undefined;
  const below = [draft, ...(draft.annexes ?? [])].flatMap(({ start, end }) => outline.prose.slice(start + 1, end));
  if (!leavesTestFailing([draft.title, ...below].join('\n'))) return undefined;
  diagnostics.warn(
    draft.start + 1,
    `"${id}" leaves a test failing on purpose, so it skips the gates, as with "verify: none".`,
  );
  return NO_GATE;
}

function flagUnstatedOrder({ dialect, drafts, guessed }: Reading, diagnostics: Diagnostics): void {
  const openIn = (list: ParsedTask[]): ParsedTask[] => list.filter(({ done, aside }) => !done && !aside);
  const advice =
    `\`myco plan ${diagnostics.file}\` has a model check it, \`--order sequential\` runs the tasks one by one, ` +
    'and `- after: ID` under each task that has to wait states it.';
  const [first] = guessed?.map(openIn).find((open) => open.length > 1) ?? [];
  if (first)
    return diagnostics.warn(first.start + 1, `the list does not state its order, so the order was guessed. ${advice}`);

  const [opening, second] = openIn(drafts);
  if (
    dialect === 'myco' &&
    opening &&
    second &&
    startsProject(opening) &&
    !drafts.some(({ links }) => links.some(({ to }) => to.includes(opening)))
  )
    diagnostics.warn(
      opening.start + 1,
      `no task is \`after\` "${opening.id}", so others start beside it. If that is the wrong order: ${advice}`,
    );
}

function flagDoneTooSoon(tasks: Task[], diagnostics: Diagnostics): void {
  const open = new Set(tasks.filter(({ done, aside }) => !done && !aside).map(({ id }) => id));
  for (const { id, line, waits } of tasks.filter(({ done }) => done)) {
    const other = waits.flatMap(({ after, declared }) => (declared && after.find((each) => open.has(each))) || [])[0];
    if (other) diagnostics.warn(line, `"${id}" is done, but "${other}", which it depends on, is open.`);
  }
}

function textOutside(drafts: ParsedTask[], { outline: { lines, root } }: Source): string {
  const spans = drafts.flatMap((draft) => [draft, ...(draft.annexes ?? [])]);
  return linesOutside(spans, lines, root)
    .join('\n')
    .replace(/\n{3,}/g, '\n\n')
    .trim();
}
