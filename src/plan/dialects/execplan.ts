import { paragraphs } from '../../core/text.ts';
import type { Reading, Source } from '../reader.ts';
import { itemTask } from '../item-task.ts';
import { lineage, outermostCheckboxes } from '../outline.ts';
import { linkInOrder } from '../stages.ts';

const TIMESTAMP =
  /^(?:\(?(?:\d{4}-\d\d-\d\d|YYYY-MM-DD)(?:[^()]{0,40}\)|[T ][\d:]{4,8}Z?|)|\((?:pending|tbd)\))[\s:—–-]*/i;
const OWN_HEADING = /^(?:\d+\. )?(?:surprises|decision log|plan of work|concrete steps)/i;
const RULEBOOK_HEADING = /^(?:how to use|skeleton of|when to use).*exec(?:ution )?plan/i;
const ONE_ENTRY =
  'Do only this entry of Progress; other workers have the rest. If part of it is completed, do what remains. ' +
  'Stop any server that you start.';

/** A Codex ExecPlan. It tells of the work three times, and only Progress counts. */
export function readExecPlan(source: Source): Reading | undefined {
  const { sections, lines, items } = source.outline;
  const rulebook = sections.find(({ title }) => RULEBOOK_HEADING.test(title));
  if (rulebook) {
    const message = 'this file is the rulebook for writing ExecPlans, not a plan.';
    throw source.diagnostics.invalid(rulebook.start + 1, message, 'Give the path of a plan that follows it.');
  }
  const progress = sections.find(({ title }) => /^(?:\d+\. )?progress\b/i.test(title));
  const isExecPlan =
    sections.some(({ title }) => OWN_HEADING.test(title)) || lines.some((line) => /execplan is a living/i.test(line));
  if (!progress || !isExecPlan) return undefined;

  const boxes = outermostCheckboxes(items).filter(({ section, text }) => text && lineage(section).includes(progress));
  if (boxes.length === 0) return undefined;
  const drafts = boxes.map((box) => {
    const text = box.text.replace(TIMESTAMP, '') || box.text;
    const draft = itemTask(box, text, undefined, source);
    if (draft.done && /[(;] ?remaining: (?!none|nothing)/i.test(text))
      source.diagnostics.warn(box.start + 1, 'this entry is ticked, so what it lists as remaining will not be run.');
    const aside = /^(?:note|observation|decision)s?:/i.test(text) ? 'a diary entry' : draft.aside;
    return { ...draft, aside, body: paragraphs(draft.body, ONE_ENTRY) };
  });
  linkInOrder(drafts);
  return { dialect: 'execplan', drafts, context: lines.join('\n').trim() };
}
