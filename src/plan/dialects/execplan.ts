import { paragraphs } from '../../core/text.ts';
import { linkInOrder } from '../link-tasks.ts';
import { outermostCheckboxes, withAncestors } from '../outline.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import { taskFromItem } from '../task-from-item.ts';

/** The date or placeholder in front of a Progress entry: "(2025-10-01 13:00Z)", "(pending)". */
const TIMESTAMP =
  /^(?:\(?(?:\d{4}-\d\d-\d\d|YYYY-MM-DD)(?:[^()]{0,40}\)|[T ][\d:]{4,8}Z?|)|\((?:pending|tbd)\))[\s:—–-]*/i;
const EXECPLAN_HEADING = /^(?:\d+\. )?(?:surprises|decision log|plan of work|concrete steps)/i;
const RULEBOOK_HEADING = /^(?:how to use|skeleton of|when to use).*exec(?:ution )?plan/i;
const ONE_ENTRY_INSTRUCTION =
  'Do only this entry of Progress; other workers have the rest. If part of it is completed, do what remains. ' +
  'Stop any server that you start.';

/** Reads a Codex ExecPlan. Several of its sections describe the work, but only the boxes under Progress are tasks. */
export function readExecPlan(source: PlanSource): ReaderResult | undefined {
  const { sections, lines, items } = source.outline;
  const rulebook = sections.find(({ title }) => RULEBOOK_HEADING.test(title));
  if (rulebook) {
    const message = 'this file is the rulebook for writing ExecPlans, not a plan.';
    throw source.diagnostics.invalid(rulebook.start + 1, message, 'Give the path of a plan that follows it.');
  }
  const progress = sections.find(({ title }) => /^(?:\d+\. )?progress\b/i.test(title));
  const isExecPlan =
    sections.some(({ title }) => EXECPLAN_HEADING.test(title)) ||
    lines.some((line) => /execplan is a living/i.test(line));
  if (!progress || !isExecPlan) return undefined;

  const boxes = outermostCheckboxes(items).filter(
    ({ section, text }) => text && withAncestors(section).includes(progress),
  );
  if (boxes.length === 0) return undefined;
  const tasks = boxes.map((box) => {
    const text = box.text.replace(TIMESTAMP, '') || box.text;
    const task = taskFromItem(box, text, undefined, source);
    if (task.done && /[(;] ?remaining: (?!none|nothing)/i.test(text))
      source.diagnostics.warn(box.start + 1, 'this entry is ticked, so what it lists as remaining will not be run.');
    const optionalReason = /^(?:note|observation|decision)s?:/i.test(text) ? 'a diary entry' : task.optionalReason;
    return { ...task, optionalReason, body: paragraphs(task.body, ONE_ENTRY_INSTRUCTION) };
  });
  linkInOrder(tasks);
  return { dialect: 'execplan', tasks, context: lines.join('\n').trim() };
}
