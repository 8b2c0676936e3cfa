import type { Reading, Source } from '../reader.ts';
import { lineage, namesOf, type Section } from '../outline.ts';
import { isCheck, isUnderDone, word } from '../vocabulary.ts';
import { orderedList } from './checklist.ts';

const TODO = word('to[ -]?dos?|^tasks$|^task list$|pendientes|por hacer|à faire|задачи|待办(?:事项)?|やること|할 일');
const NOTES = /^(?:notes?|references?|links|resources|context|background)$/i;

export function isTodoFile({ file, outline }: Source): boolean {
  return namesOf(file, outline).some((name) => TODO.test(name));
}

/** Plain bullets, in a file or a section that calls itself a TODO list. */
export function readTodo(source: Source): Reading | undefined {
  const { outline } = source;
  const isAllTodo = isTodoFile(source);
  const isTodo = (section: Section): boolean => isAllTodo || lineage(section).some(({ title }) => TODO.test(title));
  const bullets = outline.items.filter(
    (item) => item.text && !isCheck(item, outline) && !NOTES.test(item.section.title),
  );
  if (!bullets.some(({ section }) => isTodo(section))) return undefined;
  const { drafts, guessed } = orderedList(
    bullets.filter(({ section }) => isTodo(section) || isUnderDone(section)),
    source,
  );
  for (const draft of drafts) draft.done ||= /^~~.*~~$|^[✅✔]|[([]done[)\]]$/iu.test(draft.title);
  return { dialect: 'todo', drafts, guessed };
}
