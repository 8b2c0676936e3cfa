import { isMap, isScalar, isSeq, stringify, type YAMLMap, type YAMLSeq } from 'yaml';
import * as z from 'zod';
import { startOf } from '../../core/cuts.ts';
import { paragraphs, someOf } from '../../core/text.ts';
import { closestName } from '../closest-name.ts';
import type { DataFile } from '../data-file.ts';
import { splitList } from '../front-matter.ts';
import { addLink, linkInOrder, statedLink } from '../link-tasks.ts';
import { optionalByStatus, optionalByTitle } from '../optional-tasks.ts';
import type { DoneMark } from '../plan.ts';
import { newParsedTask, type ParsedTask, type PlanSource, type ReaderResult } from '../reader.ts';
import { saysDone } from '../vocabulary.ts';

const GROUP_KEYS = ['epics', 'phases', 'milestones', 'sprints'];
/* Keys that may hold the stories. All keys are compared in lower case and without `_` or `-`, as in `user_stories`. */
const LIST_KEYS = ['userstories', 'stories', 'tasks', 'features', 'items', 'todos', ...GROUP_KEYS];
const TITLE_KEYS = ['title', 'name', 'story', 'task', 'feature', 'content', 'summary', 'description'];
const FLAG_KEYS = ['passes', 'passed', 'passing', 'done', 'completed', 'complete'];
const STATE_KEYS = [...FLAG_KEYS, 'status'];
const AFTER_KEYS = ['dependson', 'dependencies', 'depends', 'blockedby', 'after'];
const MAX_TITLE_LENGTH = 200;

const scalar = z.union([z.string(), z.number().transform(String)]);
const idsSchema = z.union([z.array(scalar), scalar.transform(splitList), z.null().transform((): string[] => [])]);

interface Entry {
  /** The key as the file spells it. */
  key: string;
  node: unknown;
  value: unknown;
}

/** A list in the file. `ancestors` are the objects that contain it, outermost first. */
interface List {
  key: string;
  node: YAMLSeq;
  ancestors: YAMLMap[];
}

/** A group of stories, such as a phase or an epic. */
interface StoryGroup {
  /** The group's id and title, in lower case. */
  names: string[];
  line: number;
  after: string[];
  stories: ParsedTask[];
}

type DataSource = PlanSource & Pick<DataFile, 'locate'>;

/** Reads a JSON or YAML plan, such as Ralph's `prd.json`: stories with a done flag each, perhaps in groups. */
export function readStories(source: PlanSource): ReaderResult | undefined {
  const { data, diagnostics } = source;
  if (!data) return undefined;
  const lists = listsIn(data.root, '', []);
  const flagged = lists.filter(({ node }) => anyStoryHas(node, FLAG_KEYS));
  const named = LIST_KEYS.flatMap((name) => lists.filter(({ key }) => key === name));
  const list =
    named.find((each) => flagged.includes(each)) ??
    flagged[0] ??
    [...named, ...lists.filter(({ key }) => key === '')].find(({ node }) => anyStoryHas(node, STATE_KEYS)) ??
    named.find(({ node, ancestors }) => ancestors.length === 1 && node.items.every(isMap));
  const groups: StoryGroup[] = [];
  const tasks = list ? readStoryList(list.node, '', groups, { ...source, locate: data.locate }) : [];
  if (!list || tasks.length === 0) {
    const keys = isMap(data.root) ? [...entriesOf(data.root).values()].map(({ key }) => key) : [];
    const problem = `it holds no list of stories.${keys.length > 0 ? ` Its keys are ${someOf(keys)}.` : ''}`;
    const hint =
      'myco reads {"userStories": [{"id": "US-1", "title": "…", "passes": false}]}, or a bare list of stories.';
    throw diagnostics.invalid(1, list ? 'its list of stories is empty.' : problem, hint);
  }
  const lineOf = ({ node }: List): number => data.locate(node.range?.[0] ?? 0).line;
  for (const other of flagged.filter((each) => each !== list))
    diagnostics.warn(lineOf(other), `this list will not be run: the stories are those from line ${lineOf(list)}.`);

  linkInOrder(tasks);
  linkGroups(groups, tasks);
  const taken = new Set<unknown>([list.node, ...list.ancestors]);
  const rest = list.ancestors.flatMap((map) => [...entriesOf(map).values()]).filter(({ node }) => !taken.has(node));
  return { dialect: 'stories', tasks, context: asText(rest) };
}

function listsIn(node: unknown, key: string, ancestors: YAMLMap[]): List[] {
  if (isSeq(node)) return [{ key, node, ancestors }];
  if (!isMap(node)) return [];
  return [...entriesOf(node)].flatMap(([name, entry]) => listsIn(entry.node, name, [...ancestors, node]));
}

/** Whether any story in the list, or in a group within it, has one of `keys`. */
function anyStoryHas(list: unknown, keys: string[]): boolean {
  const stories = isSeq(list) ? list.items.filter(isMap) : [];
  return stories.some((story) => firstOf(entriesOf(story), keys) || anyStoryHas(storiesOfGroup(story), keys));
}

/** The list of stories, if `map` is a group. A story with its own done flag and a list of steps is not a group. */
function storiesOfGroup(map: YAMLMap): unknown {
  const entries = entriesOf(map);
  if (typeof entries.get('passes')?.value === 'boolean') return undefined;
  const children = LIST_KEYS.map((key) => entries.get(key)?.node).find((node) => isSeq(node) && node.items.some(isMap));
  return firstOf(entries, STATE_KEYS) && !anyStoryHas(children, STATE_KEYS) ? undefined : children;
}

/** Builds the tasks of a list, sorted by numeric `priority` within each group. Appends each group to `groups`. */
function readStoryList(list: unknown, group: string, groups: StoryGroup[], source: DataSource): ParsedTask[] {
  const nodes = isSeq(list) ? list.items : [];
  return nodes
    .map((node) => ({ node, rank: rankOf(node) }))
    .sort((a, b) => a.rank - b.rank)
    .flatMap(({ node }) => {
      const children = isMap(node) && storiesOfGroup(node);
      if (!children) return readStory(node, group, source);
      const about = [...entriesOf(node)].filter(([key, entry]) => entry.node !== children && !STATE_KEYS.includes(key));
      const innerGroup = paragraphs(group, `It is part of:\n${asText(about.map(([, entry]) => entry))}`);
      const stories = readStoryList(children, innerGroup, groups, source);
      groups.push(readGroup(node, stories, source));
      passStateDown(node, stories, source);
      return stories;
    });
}

/** A story's numeric `priority`. A word such as "high" or "P1" gives importance and not order, so it sorts last. */
function rankOf(node: unknown): number {
  const priority = scalarOf(isMap(node) ? entriesOf(node).get('priority') : undefined) ?? '';
  return /^-?\d+(?:\.\d+)?$/.test(priority) ? Number(priority) : Number.MAX_SAFE_INTEGER;
}

function readGroup(map: YAMLMap, stories: ParsedTask[], { locate, diagnostics }: DataSource): StoryGroup {
  const entries = entriesOf(map);
  const { line } = locate(map.range?.[0] ?? 0);
  const nameEntries = [entries.get('id'), firstOf(entries, TITLE_KEYS)];
  const names = nameEntries.flatMap((entry) => scalarOf(entry)?.toLowerCase() ?? []);
  const edges = firstOf(entries, AFTER_KEYS);
  const after = idsSchema.safeParse(edges?.value ?? null).data;
  if (!after) throw diagnostics.invalid(line, `"${edges?.key}" of this group must be a list of ids.`);
  return { names, line, after, stories };
}

function passStateDown(map: YAMLMap, stories: ParsedTask[], { diagnostics }: PlanSource): void {
  const entries = entriesOf(map);
  const status = scalarOf(entries.get('status')) ?? '';
  const isDone = saysDone(status) || FLAG_KEYS.some((key) => entries.get(key)?.value === true);
  for (const story of stories) {
    story.optionalReason ??= optionalByStatus(status);
    const message = `"${story.id ?? story.title}" is open but will not be run, because its group is done.`;
    if (isDone && story.marks[0] && !story.done) diagnostics.warn(story.start + 1, message);
    story.done ||= isDone;
  }
}

/**
 * Links dependencies on groups. An id that is both a group's and a story's means the group in a
 * group's dependencies, and the story in a story's.
 */
function linkGroups(groups: StoryGroup[], tasks: ParsedTask[]): void {
  const byName = new Map(groups.flatMap((group) => group.names.map((name) => [name, group] as const)));
  const linkTo = (name: string, stories: ParsedTask[], line: number): boolean => {
    const group = byName.get(name.toLowerCase());
    const own = new Set(stories);
    const to = group?.stories.filter((story) => !own.has(story)) ?? [];
    addLink(stories, statedLink(to, line));
    return group !== undefined;
  };
  const ids = new Set(tasks.map(({ id }) => id?.toLowerCase()));
  for (const task of tasks)
    task.references = task.references.filter(
      ({ text, line }) => ids.has(text.toLowerCase()) || !linkTo(text, [task], line),
    );
  for (const { after, stories, line } of groups)
    for (const text of after)
      if (!linkTo(text, stories, line)) for (const story of stories) story.references.push({ text, line, exact: true });
}

function readStory(node: unknown, group: string, source: DataSource): ParsedTask {
  const { outline, diagnostics, locate } = source;
  const { line } = locate(((isMap(node) || isScalar(node) || isSeq(node)) && node.range?.[0]) || 0);
  const entries = isMap(node) ? entriesOf(node) : new Map<string, Entry>();
  const named = TITLE_KEYS.map((key) => entries.get(key)).find(
    (entry) => typeof entry?.value === 'string' && entry.value.trim(),
  );
  if (!named) throw diagnostics.invalid(line, 'this story has no "title" or "description".', 'Say what is to be done.');
  const [title = ''] = startOf(String(named.value).trim(), MAX_TITLE_LENGTH).toWellFormed().split('\n');
  // Prefer a boolean flag, then `passes` or `status`: next to a status, `completed` may hold a date.
  const flag = FLAG_KEYS.map((key) => entries.get(key)).find((entry) => typeof entry?.value === 'boolean');
  const state = flag ?? entries.get('passes') ?? entries.get('status') ?? firstOf(entries, FLAG_KEYS);
  const edges = firstOf(entries, AFTER_KEYS);
  const after = idsSchema.safeParse(edges?.value ?? null).data;
  if (!after) throw diagnostics.invalid(line, `"${edges?.key}" of "${title}" must be a list of ids.`);
  for (const [name, { key }] of entries) {
    const meant =
      !AFTER_KEYS.includes(name) && name !== 'dependents' && closestName(name, ['passes', 'priority', 'dependson']);
    if (meant && !entries.has(meant) && !STATE_KEYS.includes(name))
      diagnostics.warn(line, `"${key}" is read as text. Was "${meant.replace('son', 'sOn')}" meant?`);
  }

  const status = scalarOf(entries.get('status')) ?? '';
  const marks = state ? [markOf(state, line, source)] : [];
  const described = [...entries].filter(
    ([key, entry]) => ![...STATE_KEYS, 'id', 'priority'].includes(key) && entry !== edges && entry.value !== title,
  );
  return newParsedTask({
    start: line - 1,
    end: line,
    section: outline.root,
    id: scalarOf(entries.get('id')) || undefined,
    title,
    body: paragraphs(asText(described.map(([, entry]) => entry)), group),
    done: marks[0]?.done ?? false,
    marks,
    optionalReason: optionalByStatus(status) ?? optionalByTitle(title),
    references: after.map((text) => ({ text, line, exact: true })),
  });
}

function markOf({ key, node, value }: Entry, line: number, { locate, diagnostics }: DataSource): DoneMark {
  const [start = 0, end = 0] = (isScalar(node) && node.range) || [];
  const position = { ...locate(start), length: end - start };
  if (!isScalar(node) || end === start || locate(end).line !== position.line)
    throw diagnostics.invalid(line, `"${key}" must be true or false, or a word.`);
  const done = /^(?:true|yes|1|pass(?:ed|es|ing)?)$/i.test(String(value)) || saysDone(String(value));
  const words = key.toLowerCase() === 'status' ? ['done', 'pending'] : ['true', 'false'];
  const opposite = words[Number(done)] ?? '';
  const isQuoted = node.type !== 'PLAIN' || (value === null && words[0] === 'done');
  return { ...position, done, opposite: isQuoted ? `"${opposite}"` : opposite };
}

function entriesOf(map: YAMLMap): Map<string, Entry> {
  return new Map(
    map.items.map(({ key: name, value: node }) => {
      const key = String(isScalar(name) ? name.value : name);
      const value: unknown = isScalar(node) ? node.value : isSeq(node) ? node.toJSON() : node;
      return [key.toLowerCase().replace(/[_ -]/g, ''), { key, node, value }];
    }),
  );
}

function scalarOf(entry: Entry | undefined): string | undefined {
  return scalar.safeParse(entry?.value).data;
}

function firstOf(entries: Map<string, Entry>, keys: string[]): Entry | undefined {
  return keys.map((key) => entries.get(key)).find(Boolean);
}

/** Renders entries as text for a worker. Keys become words: `acceptanceCriteria` gives "Acceptance criteria". */
function asText(entries: Entry[]): string {
  const texts = entries.map(({ key, value }) => {
    const words = key.replace(/(?<=[a-z])(?=[A-Z])|[_-]/g, ' ').toLowerCase();
    const label = words.charAt(0).toUpperCase() + words.slice(1);
    const textOf = (part: unknown): string =>
      typeof part === 'string' ? part : stringify(isMap(part) ? part.toJSON() : part, { lineWidth: 0 }).trim();
    const bulletOf = (item: unknown): string => `- ${textOf(item).replaceAll('\n', '\n  ')}`;
    if (Array.isArray(value)) return value.length > 0 && `${label}:\n${value.map(bulletOf).join('\n')}`;
    return value !== null && value !== '' && `${label}:${isMap(value) ? '\n' : ' '}${textOf(value)}`;
  });
  return paragraphs(...texts);
}
