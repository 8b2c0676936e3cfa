import { documentNames, withAncestors, type Section } from '../outline.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import { isCriterion, isUnderDone, wordPattern } from '../vocabulary.ts';
import { orderedList } from './checklist.ts';

const TODO = wordPattern(
  'to[ -]?dos?|^tasks$|^task list$|pendientes|por hacer|à faire|задачи|待办(?:事项)?|やること|할 일',
);
const NOTES = /^(?:notes?|references?|links|resources|context|background)$/i;

export function isTodoFile({ file, outline }: PlanSource): boolean {
  return documentNames(file, outline).some((name) => TODO.test(name));
}

/** Reads plain bullets as tasks, in a file or a section whose name says that it is a TODO list. */
export function readTodo(source: PlanSource): ReaderResult | undefined {
  const { outline } = source;
  const isAllTodo = isTodoFile(source);
  const isTodo = (section: Section): boolean =>
    isAllTodo || withAncestors(section).some(({ title }) => TODO.test(title));
  const bullets = outline.items.filter(
    (item) => item.text && !isCriterion(item, outline) && !NOTES.test(item.section.title),
  );
  if (!bullets.some(({ section }) => isTodo(section))) return undefined;
  const items = bullets.filter(({ section }) => isTodo(section) || isUnderDone(section));
  const { tasks, guessed } = orderedList(items, source);
  for (const task of tasks) task.done ||= /^~~.*~~$|^[✅✔]|[([]done[)\]]$/iu.test(task.title);
  return { dialect: 'todo', tasks, guessed };
}
