/* Builds tasks from whole sections, for the dialects in which a heading such as "Task 3: …" starts a task. */
import { leadingLabel, type LabelledText } from './labels.ts';
import { optionalBySection, optionalByStatus, optionalByTitle } from './optional-tasks.ts';
import { allCheckboxes, isInside, markOf, withAncestors, withoutLinks, type Outline, type Section } from './outline.ts';
import { listedPaths, pathsIn } from './paths-in-text.ts';
import { NO_GATE, type DoneMark } from './plan.ts';
import { newParsedTask, type ParsedTask, type PlanSource } from './reader.ts';
import { referencesIn } from './references.ts';
import { saysDone } from './vocabulary.ts';

const BOX = /^\[([ xX~-])\] /;
const STATUS = /^[\s*_-]*(?:status|estado|状态|статус)[\s*_]*[:：][\s*_]*(.+)/i;
/** Statuses that are part of a specification and do not mean done: "Status: done when…", "status: done | open". */
const DESCRIBES = /\b(?:when|once|if|or)\b|^\S+ ?[|/] ?[a-z]+\b(?!:)|^\S+, ?\w+,/i;
/** A heading that is marked done: "## ✅ Task 1", "## Task 1 (done)", "## Task 1 - Completed". */
const DONE_TAG =
  /^[#\s*]*[✅✔☑]|[✅✔☑](?!\ufe0f? ?(?!done|complete)[a-z])|(?:[([—–✅]| -) ?(?:done|completed?)[)\]]?$/iu;

export interface TaskHeading extends LabelledText {
  section: Section;
  id?: string;
}

/** Matches text such as `Task 3: …`, and captures the word, the number and the rest. */
export function numberedName(words: string): RegExp {
  return new RegExp(
    `^(${words})[ #-]*([A-Z]{0,3}-?\\d{1,5}(?:[.-]\\d{1,4}){0,4}[a-z]?|(?<=[ #-])[A-Z](?=:))(?!\\w)[\\s:：.)、–—-]*(.*)`,
    'iu',
  );
}

/** The id for a numbered name: `task-3` for "Task 3", and `T3` for "Task T3". */
export function seriesId(series: string, number: string): string {
  return /^[a-z]+-?\d/i.test(number) ? number : `${series.toLowerCase()}-${number}`;
}

/** The headings such as `Task 3: …` that start with one of `words` and a number. */
export function numberedHeadings(words: string, { outline }: PlanSource): TaskHeading[] {
  const pattern = numberedName(words);
  return withoutNested(
    outline.sections.flatMap((section) => {
      const [, name, label, rest = ''] = pattern.exec(section.title.replace(BOX, '')) ?? [];
      if (!name || !label || section === outline.title) return [];
      return [{ section, label, rest, id: seriesId(name, label) }];
    }),
  );
}

/** The headings that start with an id, such as `US-001: …` or `2. …`. */
export function labelledHeadings({ outline }: PlanSource): TaskHeading[] {
  return outline.sections.flatMap((section) => {
    const found = section === outline.title ? undefined : leadingLabel(section.title.replace(BOX, ''));
    return found ? [{ ...found, section, id: /^\d/.test(found.label) ? `step-${found.label}` : found.label }] : [];
  });
}

/** The headings that start with a checkbox. */
export function boxedHeadings({ outline }: PlanSource): TaskHeading[] {
  const boxed = outline.sections.filter(({ title }) => BOX.test(title));
  return withoutNested(
    boxed.map((section) => {
      const text = section.title.replace(BOX, '');
      const found = leadingLabel(text);
      return { section, id: found?.label, label: found?.label ?? text, rest: found?.rest ?? text };
    }),
  );
}

/** Keeps the headings that are tasks: drops `Task 1` if it holds `Task 1.1`, and any other heading inside a task. */
export function withoutNested(headings: TaskHeading[]): TaskHeading[] {
  const leaves = headings.filter(({ section, label }, index) => {
    const next = headings[index + 1];
    return !(next && next.section.start < section.end && next.label.startsWith(`${label}.`));
  });
  const taken = new Set(leaves.map(({ section }) => section));
  return leaves.filter(({ section }) => !section.parent || !isInside(section.parent, taken));
}

/** Builds a task from each heading's section. A section's checkboxes are its steps; ticking them all makes it done. */
export function sectionTasks(headings: TaskHeading[], source: PlanSource): ParsedTask[] {
  const steps = new Map(headings.map(({ section }) => [section, [] as DoneMark[]]));
  for (const box of allCheckboxes(source.outline.items)) {
    for (const section of withAncestors(box.section)) steps.get(section)?.push(markOf(box, source.outline.lines));
  }
  return headings.map((heading) => sectionTask(heading, steps.get(heading.section) ?? [], source.outline));
}

function sectionTask({ section, id, label, rest }: TaskHeading, steps: DoneMark[], outline: Outline): ParsedTask {
  const { start, end, parent = outline.root } = section;
  const heading = outline.lines[start] ?? '';
  const prose = outline.prose.slice(start + 1, end);
  const mark = BOX.exec(section.title)?.[1];
  const marks = mark ? [markOf({ start, mark }, outline.lines)] : steps;
  const status = prose.map((line) => STATUS.exec(line)?.[1]).find((said) => said && !DESCRIBES.test(said)) ?? '';
  const below = outline.lines.slice(start + 1, end).join('\n');
  const body = below.trim().replace(/\n---$/, '');
  const listed = listedPaths(prose);
  const title = withoutLinks(rest) || section.title.replace(BOX, '');
  return newParsedTask({
    start,
    end,
    section: parent,
    id,
    label,
    title,
    done: DONE_TAG.test(heading.trim()) || saysDone(status) || (marks.length > 0 && marks.every(({ done }) => done)),
    marks,
    optionalReason: optionalByTitle(title) ?? optionalByStatus(status) ?? optionalBySection(parent, outline),
    body: body.trim(),
    files: listed.length > 0 ? listed : pathsIn([heading]),
    references: referencesIn([heading, ...prose], start),
    verify: prose.some((line) => /^[\s*_+-]*verify[\s*_]*:[\s*_`]*none[\s`]*$/i.test(line)) ? NO_GATE : undefined,
  });
}
