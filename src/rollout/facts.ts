import { MycoError } from '../core/errors.ts';

export function update<Facts extends object>(facts: Facts, changes: Partial<Facts>): void {
  Object.assign(facts, changes);
}

export function known<Facts>(facts: ReadonlyMap<string, Facts>, key: string): Facts {
  const found = facts.get(key);
  if (found) return found;
  throw new MycoError('RolloutUnreadable', `it speaks of ${key}, which no earlier record introduces.`);
}
