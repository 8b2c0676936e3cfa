/* Helpers for the facts that the fold keeps about agents, tasks and plans. */
import { MycoError } from '../core/errors.ts';

/** The view of facts that code outside `src/rollout/` gets: only a record can change them. */
export type ReadonlyFacts<Facts> = { readonly [Field in keyof Facts]: ReadonlyField<Facts[Field]> };

type ReadonlyField<Field> =
  Field extends Map<infer Key, infer Value>
    ? ReadonlyMap<Key, Readonly<Value>>
    : Field extends Set<infer Item>
      ? ReadonlySet<Item>
      : Field extends (infer Item)[]
        ? readonly Item[]
        : Field;

export function update<Facts extends object>(facts: Facts, changes: Partial<Facts>): void {
  Object.assign(facts, changes);
}

export function known<Facts>(facts: ReadonlyMap<string, Facts>, key: string): Facts {
  const found = facts.get(key);
  if (found) return found;
  throw new MycoError('RolloutUnreadable', `it speaks of ${key}, which no earlier record introduces.`);
}
