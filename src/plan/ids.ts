import { isValidName } from '../core/address.ts';
import type { ParsedTask } from './reader.ts';
import type { Diagnostics } from './plan.ts';

const LONGEST_SLUG = 40;

/** A task with no id of its own is named after its title, so that the name survives edits elsewhere in the plan. */
export function assignIds(drafts: ParsedTask[], diagnostics: Diagnostics): Map<ParsedTask, string> {
  // Ids become folders and refs, which ignore letter case on some file systems.
  const taken = new Map<string, ParsedTask>();
  for (const draft of drafts) {
    if (draft.id && isValidName(draft.id) && !taken.has(draft.id.toLowerCase()))
      taken.set(draft.id.toLowerCase(), draft);
  }

  const uses = new Map<string, number>();
  const invent = (draft: ParsedTask, stem: string): string => {
    for (let use = (uses.get(stem) ?? 0) + 1; ; use++) {
      const id = use === 1 ? stem : `${stem}-${use}`;
      if (taken.has(id.toLowerCase())) continue;
      uses.set(stem, use);
      taken.set(id.toLowerCase(), draft);
      return id;
    }
  };
  const idOf = (draft: ParsedTask): string => {
    const owner = draft.id && taken.get(draft.id.toLowerCase());
    if (!draft.id || !owner) return invent(draft, slugOf(draft.id ?? draft.title));
    if (owner === draft) return draft.id;
    const id = invent(draft, draft.id.length > LONGEST_SLUG ? slugOf(draft.id) : draft.id);
    diagnostics.warn(
      draft.start + 1,
      `the id "${draft.id}" is already used on line ${owner.start + 1}, so this task is "${id}".`,
    );
    return id;
  };
  return new Map(drafts.map((draft) => [draft, idOf(draft)]));
}

function slugOf(title: string): string {
  const words = title.toLowerCase().match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];
  const whole = words.join('-');
  const slug = whole.length > LONGEST_SLUG ? whole.slice(0, LONGEST_SLUG + 1).replace(/-[^-]*$/, '') : whole;
  return isValidName(slug) ? slug : 'task';
}
