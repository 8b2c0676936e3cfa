import { isMap, isScalar, isSeq, stringify, type YAMLMap, type YAMLSeq } from 'yaml';
import * as z from 'zod';
import { paragraphs, someOf } from '../../core/text.ts';
import { asideOfStatus, asideOfTitle } from '../optional-tasks.ts';
import type { DataFile } from '../data-file.ts';
import { splitList } from '../front-matter.ts';
import { nearName } from '../near-name.ts';
import type { DoneMark } from '../plan.ts';
import { newParsedTask, type ParsedTask, type Reading, type Source } from '../reader.ts';
import { addLink, linkInOrder } from '../stages.ts';
import { saysDone } from '../vocabulary.ts';

/* Keys are compared in lower case and without `_` or `-`, so that `userStories` and `user_stories` are one. */
const LISTS = [
  'userstories',
  'stories',
  'tasks',
  'features',
  'items',
  'todos',
  'epics',
  'phases',
  'milestones',
  'sprints',
];
const TITLES = ['title', 'name', 'story', 'task', 'feature', 'content', 'summary', 'description'];
const FLAGS = ['passes', 'passed', 'passing', 'done', 'completed', 'complete'];
const STATES = [...FLAGS, 'status'];
const EDGES = ['dependson', 'dependencies', 'depends', 'blockedby', 'after'];
const LONGEST_TITLE = 200;

const scalar = z.union([z.string(), z.number().transform(String)]);
const idsSchema = z.union([z.array(scalar), scalar.transform(splitList), z.null().transform((): string[] => [])]);

interface Entry {
  /** As it is written. */
  key: string;
  node: unknown;
  value: unknown;
}

/** A list somewhere in the file, and the objects that it is in. */
interface List {
  key: string;
  node: YAMLSeq;
  around: YAMLMap[];
}

/** A phase, an epic or the like. */
interface Group {
  /** Its id and its title, in lower case. */
  names: string[];
  line: number;
  after: string[];
  stories: ParsedTask[];
}

/** Reads a JSON or YAML plan, such as the Ralph tool's `prd.json`: a list of stories, perhaps in groups, each with a done flag. */
export function readStories(source: Source): Reading | undefined {
  const { data, diagnostics } = source;
  if (!data) return undefined;
  const lists = listsIn(data.root, '', []);
  const flagged = lists.filter(({ node }) => holds(node, FLAGS));
  const named = LISTS.flatMap((name) => lists.filter(({ key }) => key === name));
  const list =
    named.find((each) => flagged.includes(each)) ??
    flagged[0] ??
    [...named, ...lists.filter(({ key }) => key === '')].find(({ node }) => holds(node, STATES)) ??
    named.find(({ node, around }) => around.length === 1 && node.items.every(isMap));
  const groups: Group[] = [];
  const drafts = list ? storiesIn(list.node, '', groups, data, source) : [];
  if (!list || drafts.length === 0) {
    const keys = isMap(data.root) ? [...entriesOf(data.root).values()].map(({ key }) => key) : [];
    const lack = `it holds no list of stories.${keys.length > 0 ? ` Its keys are ${someOf(keys)}.` : ''}`;
    const hint =
      'myco reads {"userStories": [{"id": "US-1", "title": "…", "passes": false}]}, or a bare list of stories.';
    throw diagnostics.invalid(1, list ? 'its list of stories is empty.' : lack, hint);
  }
  const lineOf = ({ node }: List): number => data.locate(node.range?.[0] ?? 0).line;
  for (const other of flagged.filter((each) => each !== list))
    diagnostics.warn(lineOf(other), `this list will not be run: the stories are those from line ${lineOf(list)}.`);

  linkInOrder(drafts);
  linkGroups(groups, drafts);
  const taken = new Set<unknown>([list.node, ...list.around]);
  const rest = list.around.flatMap((map) => [...entriesOf(map).values()]).filter(({ node }) => !taken.has(node));
  return { dialect: 'stories', drafts, context: asText(rest) };
}

function listsIn(node: unknown, key: string, around: YAMLMap[]): List[] {
  if (isSeq(node)) return [{ key, node, around }];
  return isMap(node)
    ? [...entriesOf(node)].flatMap(([name, entry]) => listsIn(entry.node, name, [...around, node]))
    : [];
}

/** Whether a story of the list, or of a group in it, has one of these keys. */
function holds(list: unknown, keys: string[]): boolean {
  return (
    isSeq(list) &&
    list.items.some(
      (item) => isMap(item) && (firstOf(entriesOf(item), keys) !== undefined || holds(membersOf(item), keys)),
    )
  );
}

/** The stories of a group, such as a phase or an epic. The steps of a story that has a flag of its own stay in its brief. */
function membersOf(map: YAMLMap): unknown {
  const entries = entriesOf(map);
  if (typeof entries.get('passes')?.value === 'boolean') return undefined;
  const members = LISTS.map((key) => entries.get(key)?.node).find((node) => isSeq(node) && node.items.some(isMap));
  return firstOf(entries, STATES) && !holds(members, STATES) ? undefined : members;
}

/** In order of numeric priority, within each group. */
function storiesIn(list: unknown, group: string, groups: Group[], data: DataFile, source: Source): ParsedTask[] {
  const nodes = isSeq(list) ? list.items : [];
  return nodes
    .map((node) => ({ node, rank: rankOf(node) }))
    .sort((a, b) => a.rank - b.rank)
    .flatMap(({ node }) => {
      const members = isMap(node) && membersOf(node);
      if (!members) return storyOf(node, group, data, source);
      const about = [...entriesOf(node)].filter(([key, entry]) => entry.node !== members && !STATES.includes(key));
      const place = paragraphs(group, `It is part of:\n${asText(about.map(([, entry]) => entry))}`);
      const stories = storiesIn(members, place, groups, data, source);
      groups.push(groupOf(node, stories, data, source));
      passStateDown(node, stories, source);
      return stories;
    });
}

/** A word such as "high" or "P1" says how much a story matters, and not when it can be built. */
function rankOf(node: unknown): number {
  const priority = scalar.safeParse(isMap(node) ? entriesOf(node).get('priority')?.value : undefined).data ?? '';
  return /^-?\d+(?:\.\d+)?$/.test(priority) ? Number(priority) : Number.MAX_SAFE_INTEGER;
}

function groupOf(map: YAMLMap, stories: ParsedTask[], data: DataFile, { diagnostics }: Source): Group {
  const entries = entriesOf(map);
  const { line } = data.locate(map.range?.[0] ?? 0);
  const names = [entries.get('id'), firstOf(entries, TITLES)].flatMap(
    (entry) => scalar.safeParse(entry?.value).data?.toLowerCase() ?? [],
  );
  const edges = firstOf(entries, EDGES);
  const after = idsSchema.safeParse(edges?.value ?? null).data;
  if (!after) throw diagnostics.invalid(line, `"${edges?.key}" of this group must be a list of ids.`);
  return { names, line, after, stories };
}

function passStateDown(map: YAMLMap, stories: ParsedTask[], { diagnostics }: Source): void {
  const entries = entriesOf(map);
  const status = scalar.safeParse(entries.get('status')?.value).data ?? '';
  const isDone = saysDone(status) || FLAGS.some((key) => entries.get(key)?.value === true);
  for (const story of stories) {
    story.aside ??= asideOfStatus(status);
    if (isDone && story.marks[0] && !story.done)
      diagnostics.warn(
        story.start + 1,
        `"${story.id ?? story.title}" is open but will not be run, because its group is done.`,
      );
    story.done ||= isDone;
  }
}

/** Groups and stories may both be numbered from 1, so a group means a group first, and a story a story. */
function linkGroups(groups: Group[], drafts: ParsedTask[]): void {
  const byName = new Map(groups.flatMap((group) => group.names.map((name) => [name, group] as const)));
  const linkTo = (name: string, stories: ParsedTask[], line: number): boolean => {
    const group = byName.get(name.toLowerCase());
    const own = new Set(stories);
    const to = group?.stories.filter((story) => !own.has(story)) ?? [];
    addLink(stories, { to, reason: `declared on line ${line}`, source: 'stated' });
    return group !== undefined;
  };
  const ids = new Set(drafts.map(({ id }) => id?.toLowerCase()));
  for (const draft of drafts)
    draft.references = draft.references.filter(
      ({ text, line }) => ids.has(text.toLowerCase()) || !linkTo(text, [draft], line),
    );
  for (const { after, stories, line } of groups)
    for (const text of after)
      if (!linkTo(text, stories, line)) for (const story of stories) story.references.push({ text, line, exact: true });
}

function storyOf(node: unknown, group: string, data: DataFile, { outline, diagnostics }: Source): ParsedTask {
  const { line } = data.locate(((isMap(node) || isScalar(node) || isSeq(node)) && node.range?.[0]) || 0);
  const entries = isMap(node) ? entriesOf(node) : new Map<string, Entry>();
  const named = TITLES.map((key) => entries.get(key)).find(
    (entry) => typeof entry?.value === 'string' && entry.value.trim(),
  );
  if (!named) throw diagnostics.invalid(line, 'this story has no "title" or "description".', 'Say what is to be done.');
  const [title = ''] = String(named.value).trim().slice(0, LONGEST_TITLE).toWellFormed().split('\n');
  // Beside a status, `completed` may be a date.
  const flag = FLAGS.map((key) => entries.get(key)).find((entry) => typeof entry?.value === 'boolean');
  const state = flag ?? entries.get('passes') ?? entries.get('status') ?? firstOf(entries, FLAGS);
  const edges = firstOf(entries, EDGES);
  const after = idsSchema.safeParse(edges?.value ?? null).data;
  if (!after) throw diagnostics.invalid(line, `"${edges?.key}" of "${title}" must be a list of ids.`);
  for (const [name, { key }] of entries) {
    const meant = !EDGES.includes(name) && name !== 'dependents' && nearName(name, ['passes', 'priority', 'dependson']);
    if (meant && !entries.has(meant) && !STATES.includes(name))
      diagnostics.warn(line, `"${key}" is read as text. Was "${meant.replace('son', 'sOn')}" meant?`);
  }

  const status = scalar.safeParse(entries.get('status')?.value).data ?? '';
  const marks = state ? [markOf(state, data, line, diagnostics)] : [];
  const told = [...entries].filter(
    ([key, entry]) => ![...STATES, 'id', 'priority'].includes(key) && entry !== edges && entry.value !== title,
  );
  return newParsedTask({
    start: line - 1,
    end: line,
    section: outline.root,
    id: scalar.safeParse(entries.get('id')?.value).data || undefined,
    title,
    body: paragraphs(asText(told.map(([, entry]) => entry)), group),
    done: marks[0]?.done ?? false,
    marks,
    aside: asideOfStatus(status) ?? asideOfTitle(title),
    references: after.map((text) => ({ text, line, exact: true })),
  });
}

function markOf(
  { key, node, value }: Entry,
  { locate }: DataFile,
  line: number,
  diagnostics: Source['diagnostics'],
): DoneMark {
  const [start = 0, end = 0] = (isScalar(node) && node.range) || [];
  const place = { ...locate(start), length: end - start };
  if (!isScalar(node) || end === start || locate(end).line !== place.line)
    throw diagnostics.invalid(line, `"${key}" must be true or false, or a word.`);
  const done = /^(?:true|yes|1|pass(?:ed|es|ing)?)$/i.test(String(value)) || saysDone(String(value));
  const words = key.toLowerCase() === 'status' ? ['done', 'pending'] : ['true', 'false'];
  const opposite = words[Number(done)] ?? '';
  const isQuoted = node.type !== 'PLAIN' || (value === null && words[0] === 'done');
  return { ...place, done, opposite: isQuoted ? `"${opposite}"` : opposite };
}

function entriesOf(map: YAMLMap): Map<string, Entry> {
  return new Map(
    map.items.map(({ key: name, value: node }) => {
      const key = String(isScalar(name) ? name.value : name);
      const value: unknown = isScalar(node) ? node.value : node;
      return [
        key.toLowerCase().replace(/[_ -]/g, ''),
        { key, node, value: isSeq(node) ? (node.toJSON() as unknown) : value },
      ];
    }),
  );
}

function firstOf(entries: Map<string, Entry>, keys: string[]): Entry | undefined {
  return keys.map((key) => entries.get(key)).find(Boolean);
}

/** Each value under its key in plain words: `acceptanceCriteria` becomes "Acceptance criteria". */
function asText(entries: Entry[]): string {
  const texts = entries.map(({ key, value }) => {
    const words = key.replace(/(?<=[a-z])(?=[A-Z])|[_-]/g, ' ').toLowerCase();
    const label = words.charAt(0).toUpperCase() + words.slice(1);
    const textOf = (part: unknown): string =>
      typeof part === 'string' ? part : stringify(isMap(part) ? part.toJSON() : part, { lineWidth: 0 }).trim();
    if (Array.isArray(value))
      return (
        value.length > 0 && `${label}:\n${value.map((item) => `- ${textOf(item).replaceAll('\n', '\n  ')}`).join('\n')}`
      );
    return value !== null && value !== '' && `${label}:${isMap(value) ? '\n' : ' '}${textOf(value)}`;
  });
  return paragraphs(...texts);
}
