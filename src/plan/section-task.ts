import { asideOfSection, asideOfStatus, asideOfTitle } from './optional-tasks.ts';
import { newParsedTask, type ParsedTask, type Source } from './reader.ts';
import { leadingLabel, type Labelled } from './labels.ts';
import { allCheckboxes, lineage, markOf, withoutLinks, type Item, type Section } from './outline.ts';
import { listedPaths, pathsIn } from './paths.ts';
import { NO_GATE } from './plan.ts';
import { referencesIn } from './references.ts';
import { saysDone } from './vocabulary.ts';

const BOX = /^\[([ xX~-])\] /;
const STATUS = /^[\s*_-]*(?:status|estado|状态|статус)[\s*_]*[:：][\s*_]*(.+)/i;
/** "Status: done when…" and "status: done | open" describe the work, and do not report on it. */
const DESCRIBES = /\b(?:when|once|if|or)\b|^\S+ ?[|/] ?[a-z]+\b(?!:)|^\S+, ?\w+,/i;
const DONE_TAG =
  /^[#\s*]*[✅✔☑]|[✅✔☑](?!\ufe0f? ?(?!done|complete)[a-z])|(?:[([—–✅]| -) ?(?:done|completed?)[)\]]?$/iu;

/** A heading that stands for a task. */
export interface Headed extends Labelled {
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

/** The headings such as `Task 3: …` that start with one of `words` and a number. */
export function numberedHeadings(words: string, { outline }: Source): Headed[] {
  const pattern = numberedName(words);
  return unnested(
    outline.sections.flatMap((section) => {
      const [, name, label, rest = ''] = pattern.exec(section.title.replace(BOX, '')) ?? [];
      if (!name || !label || section === outline.title) return [];
      return [{ section, label, rest, id: /^[a-z]+-?\d/i.test(label) ? label : `${name.toLowerCase()}-${label}` }];
    }),
  );
}

/** The headings that start with an id, such as `US-001: …` or `2. …`. */
export function labelledHeadings({ outline }: Source): Headed[] {
  return outline.sections.flatMap((section) => {
    const found = section === outline.title ? undefined : leadingLabel(section.title.replace(BOX, ''));
    return found ? [{ ...found, section, id: /^\d/.test(found.label) ? `step-${found.label}` : found.label }] : [];
  });
}

/** The headings that start with a checkbox. */
export function boxedHeadings({ outline }: Source): Headed[] {
  const boxed = outline.sections.filter(({ title }) => BOX.test(title));
  return unnested(
    boxed.map((section) => {
      const text = section.title.replace(BOX, '');
      const found = leadingLabel(text);
      return { section, id: found?.label, label: found?.label ?? text, rest: found?.rest ?? text };
    }),
  );
}

/** `Task 1` is only a group if it holds a `Task 1.1`. Any other heading inside a task is part of it. */
export function unnested(headings: Headed[]): Headed[] {
  const leaves = headings.filter(({ section, label }, index) => {
    const next = headings[index + 1];
    return !(next && next.section.start < section.end && next.label.startsWith(`${label}.`));
  });
  const taken = new Set(leaves.map(({ section }) => section));
  return leaves.filter(
    ({ section }) =>
      !lineage(section)
        .slice(1)
        .some((outer) => taken.has(outer)),
  );
}

/** Whole sections as tasks. The checkboxes in one are its steps, and it is done when they all are. */
export function sectionTasks(headings: Headed[], source: Source): ParsedTask[] {
  const steps = new Map(headings.map(({ section }) => [section, [] as Item[]]));
  for (const box of allCheckboxes(source.outline.items)) {
    for (const section of lineage(box.section)) steps.get(section)?.push(box);
  }
  return headings.map((heading) => sectionTask(heading, steps.get(heading.section) ?? [], source));
}

function sectionTask({ section, id, label, rest }: Headed, steps: Item[], { outline }: Source): ParsedTask {
  const { start, end, parent = outline.root } = section;
  const heading = outline.lines[start] ?? '';
  const prose = outline.prose.slice(start + 1, end);
  const mark = BOX.exec(section.title)?.[1];
  const marks = (mark ? [{ start, mark }] : steps).map((box) => markOf(box, outline.lines));
  const status = prose.map((line) => STATUS.exec(line)?.[1]).find((said) => said && !DESCRIBES.test(said)) ?? '';
  const body = outline.lines
    .slice(start + 1, end)
    .join('\n')
    .trim();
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
    aside: asideOfTitle(title) ?? asideOfStatus(status) ?? asideOfSection(parent, outline),
    body: body.replace(/\n---$/, '').trim(),
    files: listed.length > 0 ? listed : pathsIn([heading]),
    references: referencesIn([heading, ...prose], start),
    verify: prose.some((line) => /^[\s*_+-]*verify[\s*_]*:[\s*_`]*none[\s`]*$/i.test(line)) ? NO_GATE : undefined,
  });
}
