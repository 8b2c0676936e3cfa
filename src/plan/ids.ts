import { isValidName } from '../core/address.ts';
import type { Diagnostics } from './plan.ts';
import type { ParsedTask } from './reader.ts';

const MAX_SLUG_LENGTH = 40;

/** Gives each task a unique id. One without an id gets a slug of its title, which survives edits to other tasks. */
export function assignIds(tasks: ParsedTask[], diagnostics: Diagnostics): Map<ParsedTask, string> {
  // Ids are compared in lower case: they become folder and ref names, and some file systems ignore case.
  const taken = new Map<string, ParsedTask>();
  for (const task of tasks) {
    if (task.id && isValidName(task.id) && !taken.has(task.id.toLowerCase())) taken.set(task.id.toLowerCase(), task);
  }

  const uses = new Map<string, number>();
  const uniqueId = (task: ParsedTask, stem: string): string => {
    for (let use = (uses.get(stem) ?? 0) + 1; ; use++) {
      const id = use === 1 ? stem : `${stem}-${use}`;
      if (taken.has(id.toLowerCase())) continue;
      uses.set(stem, use);
      taken.set(id.toLowerCase(), task);
      return id;
    }
  };
  const assignId = (task: ParsedTask): string => {
    const owner = task.id && taken.get(task.id.toLowerCase());
    if (!task.id || !owner) return uniqueId(task, slugOf(task.id ?? task.title));
    if (owner === task) return task.id;
    const id = uniqueId(task, task.id.length > MAX_SLUG_LENGTH ? slugOf(task.id) : task.id);
    const message = `the id "${task.id}" is already used on line ${owner.start + 1}, so this task is "${id}".`;
    diagnostics.warn(task.start + 1, message);
    return id;
  };
  return new Map(tasks.map((task) => [task, assignId(task)]));
}

export function slugOf(title: string): string {
  const words = title.toLowerCase().match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];
  const whole = words.join('-');
  const slug = whole.length > MAX_SLUG_LENGTH ? whole.slice(0, MAX_SLUG_LENGTH + 1).replace(/-[^-]*$/, '') : whole;
  return isValidName(slug) ? slug : 'task';
}
