import { labelledBoxes, labelledTasks } from '../labelled-boxes.ts';
import { addLink, groupAdjacent, linkStages, stagesOf } from '../link-tasks.ts';
import { ARROW, orderNotes, type OrderNote } from '../order-notes.ts';
import { sectionsAround, type Section } from '../outline.ts';
import type { ParsedTask, PlanSource, ReaderResult } from '../reader.ts';
import { TaskIndex } from '../references.ts';
import { PHASE_WORDS, wordPattern } from '../vocabulary.ts';

const PHASE = wordPattern(PHASE_WORDS);
/** A mention of a story ("US2"), a phase ("Phase 3") or a task ("T014"), in groups 1, 2 and 3. */
const MENTION = new RegExp(`(?:\\bUS|user story|\\bstory)[ -]?(\\d+)|(?:${PHASE_WORDS}) ?(\\d+)|\\b(T\\d+)`, 'giu');
/** A phrase that denies a dependency, such as "no dependencies on US1" or "independent of US2". */
const DENIAL =
  /(?:\bno (?:\w+ )?dependenc(?:y|ies)|\bnot depend\w*|\bindependent(?:ly)? (?:of|from)|\bparallel (?:with|to))(?:(?!\b(?:but|except)\b)[^.;|—])*/gi;
const STORY_LINE = /^[\s|*`-]*(?:US|user story|story|phase)[ -]?\d+(?![\d+–-])/i;
const DOWN_ARROW = /^[\s│|]*[↓▼][\s↓▼│|]*$/u;
const SAYS_WHEN = /depend|\bafter\b|\bneeds\b|\brequires\b|\bnone\b|foundation|依赖|依存/i;
const SAYS_ALL = /\b(?:all|previous|prior|earlier|other) (?:\w+ ){0,2}stories/i;

interface Phase {
  number?: string;
  story?: string;
  tasks: ParsedTask[];
  stages: ParsedTask[][];
}

/** Reads a spec-kit task list: boxes such as `T001 [P] [US1] …`, grouped in phases. */
export function readSpecKit(source: PlanSource): ReaderResult | undefined {
  const boxes = labelledBoxes(source);
  if (!boxes.some(({ label, rest }) => /^T\d{3}/.test(label) || (/^\D/.test(label) && rest.startsWith('[P]'))))
    return undefined;
  const { tasks, groups, parallel } = labelledTasks(boxes, source);
  const phaseOf = ({ section }: ParsedTask): Section =>
    sectionsAround(section, source.outline).findLast(({ title }) => PHASE.test(title)) ?? section;
  const phases = groupAdjacent(tasks, (a, b) => phaseOf(a) === phaseOf(b)).map((phaseTasks): Phase => {
    const mentions = [...(phaseTasks[0] ? phaseOf(phaseTasks[0]).title : '').matchAll(MENTION)];
    const [story, number] = [1, 2].map((group) => mentions.find((mention) => mention[group])?.[group]);
    return { story, number, tasks: phaseTasks, stages: stagesOf(phaseTasks, parallel) };
  });
  for (const { stages } of phases) linkStages(stages);
  linkPhases(phases, statedStoryOrder(phases, tasks, source));
  return { dialect: 'spec-kit', tasks, groups };
}

/**
 * Makes each phase wait for all earlier ones. A story in `stated` waits only for the stories that it
 * needs, and for the last phase before it that is not a story.
 */
function linkPhases(phases: Phase[], stated: Map<Phase, Set<Phase>>): void {
  let foundation: Phase[] = [];
  const ends = new Set<Phase>();
  for (const phase of phases) {
    const named = stated.get(phase);
    const before = named ? [...foundation, ...named] : [...ends];
    const reason = named ? 'story dependencies' : 'phase order';
    const to = before.flatMap(({ stages }) => stages.at(-1) ?? []);
    addLink(phase.stages[0] ?? [], { to, reason, origin: 'layout' });
    for (const each of before) ends.delete(each);
    ends.add(phase);
    if (!phase.story) foundation = [phase];
  }
}

/** Reads the Dependencies section. Maps each story that has its own line there to the earlier stories that it needs. */
function statedStoryOrder(phases: Phase[], tasks: ParsedTask[], source: PlanSource): Map<Phase, Set<Phase>> {
  const { outline, diagnostics } = source;
  const taskIndex = new TaskIndex(tasks, diagnostics);
  const stories = phases.filter(({ story }) => story);
  const byStory = new Map(stories.map((phase) => [phase.story, phase]));
  const byNumber = new Map(stories.map((phase) => [phase.number, phase]));
  const byTask = new Map(stories.flatMap((phase) => phase.tasks.map((task) => [task, phase] as const)));
  const storiesIn = (text: string): Phase[] =>
    [...text.matchAll(MENTION)].flatMap(([, story, number, id = '']) => {
      if (story || number) return (story ? byStory.get(story) : byNumber.get(number)) ?? [];
      return taskIndex.named(id).flatMap((task) => byTask.get(task) ?? []);
    });

  const needs = new Map(stories.map((phase) => [phase, new Set<Phase>()]));
  const described = new Set<Phase>();
  const needsAllStories = new Set<Phase>();
  for (const text of statementsIn(orderNotes(outline, tasks))) {
    const affirmed = withRangesSpelledOut(text.replace(DENIAL, ''));
    const named = [...new Set(storiesIn(affirmed))];
    const [subject] = named;
    if (!subject) continue;
    const isStoryLine = STORY_LINE.test(text);
    if (isStoryLine && SAYS_WHEN.test(text) && !ARROW.test(text)) described.add(subject);
    if (isStoryLine && SAYS_ALL.test(affirmed)) needsAllStories.add(subject);
    // Stories named in one statement run in order unless it calls them independent: a needless wait does less harm.
    const isAboutSubject = isStoryLine && SAYS_WHEN.test(affirmed) && !ARROW.test(text);
    if (!isAboutSubject && !ARROW.test(text) && /parallel|independent/i.test(affirmed)) continue;
    for (const one of isAboutSubject ? [subject] : named) {
      for (const other of named) {
        if (startOf(other) < startOf(one)) needs.get(one)?.add(other);
        else if (other !== one) needs.get(other)?.add(one);
      }
    }
  }
  return new Map([...needs].filter(([phase]) => described.has(phase) && !needsAllStories.has(phase)));
}

/** Joins notes into statements: a story's line with the lines indented under it, and the lines around a `↓`. */
function statementsIn(notes: OrderNote[]): string[] {
  const lines = notes.map(({ text }) => text).filter((text) => /[^\s│|]/u.test(text));
  const statements: string[] = [];
  for (const [index, text] of lines.entries()) {
    const last = statements.at(-1) ?? '';
    const goesOn = STORY_LINE.test(last) && text.search(/\S/) > last.search(/\S/) && !STORY_LINE.test(text);
    if (DOWN_ARROW.test(text)) statements.push(`→ ${lines[index - 1] ?? ''} → ${lines[index + 1] ?? ''}`);
    else if (goesOn && last.length < 1000)
      statements[statements.length - 1] = `${last} ${text.replace(/^\s*[-*+] /, '; ')}`;
    else statements.push(text);
  }
  return statements;
}

function withRangesSpelledOut(text: string): string {
  return text.replace(/\bUS(\d\d?) ?[–-] ?(?:US)?(\d\d?)\b/g, (range, first: string, last: string) => {
    const stories = Array.from({ length: Number(last) - Number(first) + 1 }, (_, step) => `US${Number(first) + step}`);
    return stories.join(' ') || range;
  });
}

function startOf({ tasks }: Phase): number {
  return tasks[0]?.start ?? 0;
}
