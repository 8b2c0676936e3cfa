import { EFFORTS, type Effort } from '../core/messages.ts';
import type { Model } from './model.ts';

/** The wanted effort if the model supports it, or else the nearest supported level below, or else its lowest. */
export function effortFor({ thinking }: Model, wanted: Effort = 'high'): Effort {
  if (thinking.by !== 'effort') return thinking.by === 'none' ? 'none' : wanted;
  const atMost = thinking.levels.filter((level) => EFFORTS.indexOf(level) <= EFFORTS.indexOf(wanted));
  return atMost.at(-1) ?? thinking.levels[0] ?? wanted;
}
