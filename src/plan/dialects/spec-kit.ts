import type { ParsedTask, Reading, Source } from '../reader.ts';
import { labelledBoxes, labelledTasks } from '../labelled-boxes.ts';
import { ARROW, orderNotes, type Note } from '../order-notes.ts';
import { lineage, type Section } from '../outline.ts';
import { TaskIndex } from '../references.ts';
import { addLink, linkStages, runsOf, stagesOf } from '../stages.ts';
import { PHASE_WORDS, word } from '../vocabulary.ts';

const PHASE = word(PHASE_WORDS);
const MENTION = new RegExp(`(?:\\bUS|user story|\\bstory)[ -]?(\\d+)|(?:${PHASE_WORDS}) ?(\\d+)|\\b(T\\d+)`, 'giu');
const DENIAL =
  /(?:\bno (?:\w+ )?dependenc(?:y|ies)|\bnot depend\w*|\bindependent(?:ly)? (?:of|from)|\bparallel (?:with|to))(?:(?!\b(?:but|except)\b)[^.;|—])*/gi;
const OWN_LINE = /^[\s|*`-]*(?:US|user story|story|phase)[ -]?\d+(?![\d+–-])/i;
const DOWN_ARROW = /^[\s│|]*[↓▼][\s↓▼│|]*$/u;
const SAYS_WHEN = /depend|\bafter\b|\bneeds\b|\brequires\b|\bnone\b|foundation|依赖|依存/i;
const SAYS_ALL = /\b(?:all|previous|prior|earlier|other) (?:\w+ ){0,2}stories/i;

interface Phase {
  number?: string;
  story?: string;
  drafts: ParsedTask[];
  stages: ParsedTask[][];
}

/** `T001 [P] [US1]` boxes in phases. */
export function readSpecKit(source: Source): Reading | undefined {
  const boxes = labelledBoxes(source.outline);
  if (!boxes.some(({ label, rest }) => /^T\d{3}/.test(label) || (/^\D/.test(label) && rest.startsWith('[P]'))))
    return undefined;
  const { drafts, groups, parallel } = labelledTasks(boxes, source);
  const phaseOf = ({ section }: ParsedTask): Section =>
    lineage(section).findLast((each) => each !== source.outline.title && PHASE.test(each.title)) ?? section;
  const phases = runsOf(drafts, (a, b) => phaseOf(a) === phaseOf(b)).map((members): Phase => {
    const mentions = [...(members[0] ? phaseOf(members[0]).title : '').matchAll(MENTION)];
    const [story, number] = [1, 2].map((group) => mentions.find((mention) => mention[group])?.[group]);
    return { story, number, drafts: members, stages: stagesOf(members, parallel) };
  });
  for (const { stages } of phases) linkStages(stages);
  linkPhases(phases, freedStories(phases, drafts, source));
  return { dialect: 'spec-kit', drafts, groups };
}

/** Each phase waits for all before it, but a story that the file frees waits only for those that it names. */
function linkPhases(phases: Phase[], freed: Map<Phase, Set<Phase>>): void {
  let foundation: Phase[] = [];
  const ends = new Set<Phase>();
  for (const phase of phases) {
    const named = freed.get(phase);
    const before = named ? [...foundation, ...named] : [...ends];
    const reason = named ? 'story dependencies' : 'phase order';
    addLink(phase.stages[0] ?? [], {
      to: before.flatMap(({ stages }) => stages.at(-1) ?? []),
      reason,
      source: 'layout',
    });
    for (const each of before) ends.delete(each);
    ends.add(phase);
    if (!phase.story) foundation = [phase];
  }
}

/** The stories whose start the Dependencies section spells out, each with the earlier stories that it is tied to. */
function freedStories(phases: Phase[], drafts: ParsedTask[], { outline, diagnostics }: Source): Map<Phase, Set<Phase>> {
  const directory = new TaskIndex(drafts, diagnostics);
  const stories = phases.filter(({ story }) => story);
  const byStory = new Map(stories.map((phase) => [phase.story, phase]));
  const byNumber = new Map(stories.map((phase) => [phase.number, phase]));
  const byDraft = new Map(stories.flatMap((phase) => phase.drafts.map((draft) => [draft, phase] as const)));
  const storiesIn = (text: string): Phase[] =>
    [...text.matchAll(MENTION)].flatMap(([, story, number, id = '']) => {
      if (story || number) return (story ? byStory.get(story) : byNumber.get(number)) ?? [];
      return directory.named(id).flatMap((draft) => byDraft.get(draft) ?? []);
    });

  const ties = new Map(stories.map((phase) => [phase, new Set<Phase>()]));
  const described = new Set<Phase>();
  const held = new Set<Phase>();
  for (const text of statementsIn(orderNotes(outline, drafts))) {
    const affirmed = withRangesSpelledOut(text.replace(DENIAL, ''));
    const named = [...new Set(storiesIn(affirmed))];
    const [subject] = named;
    if (!subject) continue;
    const isItsOwnLine = OWN_LINE.test(text);
    if (isItsOwnLine && SAYS_WHEN.test(text) && !ARROW.test(text)) described.add(subject);
    if (isItsOwnLine && SAYS_ALL.test(affirmed)) held.add(subject);
    // Stories that are named together are kept in order, unless the tie is denied: a needless wait is the cheaper mistake.
    const isAboutSubject = isItsOwnLine && SAYS_WHEN.test(affirmed) && !ARROW.test(text);
    if (!isAboutSubject && !ARROW.test(text) && /parallel|independent/i.test(affirmed)) continue;
    for (const one of isAboutSubject ? [subject] : named) {
      for (const other of named) {
        if (startOf(other) < startOf(one)) ties.get(one)?.add(other);
        else if (other !== one) ties.get(other)?.add(one);
      }
    }
  }
  return new Map([...ties].filter(([phase]) => described.has(phase) && !held.has(phase)));
}

/** A story's line goes on in those indented under it, and a downward arrow joins the lines above and below it. */
function statementsIn(notes: Note[]): string[] {
  const lines = notes.map(({ text }) => text).filter((text) => /[^\s│|]/u.test(text));
  const statements: string[] = [];
  for (const [index, text] of lines.entries()) {
    const last = statements.at(-1) ?? '';
    const goesOn = OWN_LINE.test(last) && text.search(/\S/) > last.search(/\S/) && !OWN_LINE.test(text);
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

function startOf({ drafts }: Phase): number {
  return drafts[0]?.start ?? 0;
}
