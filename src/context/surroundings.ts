/* Tells an agent where it is and what it has left: at its start, after a compaction, and whenever a fact changes. */
import { createHash } from 'node:crypto';
import { dollars, type BudgetLeft } from '../core/usage.ts';
import type { SeenStamps } from './context-update.ts';

/** The prefix of a fact's key in `SeenStamps`, which records what an agent has already been told. */
export const FACT_KEY_PREFIX = 'fact: ';

/** An agent is warned when it has a tenth of its turns left, or this many if that is more. */
const FEWEST_TURNS_TO_FINISH = 3;
const BUDGET_SHARE_TO_FINISH = 0.2;
/**
 * An agent is warned when its budget covers only this many average turns. The number is doubled because a
 * late turn, besides its own cost, raises the worst-case cost of the next request.
 */
const AVERAGE_TURNS_TO_FINISH = 2 * FEWEST_TURNS_TO_FINISH;
const FINISH = 'Start nothing new. Leave the work in a sound state, and say what is done and what is not.';

export interface PromptFact {
  name: string;
  /** Empty if there is nothing to say. */
  text: string;
  /** The agent is told the fact again when this changes. The default is the text. */
  stamp?: string;
  /** Whether siblings are told the same, so that the fact belongs in the prefix that they share. */
  isShared?: boolean;
}

export interface AgentLimits {
  /** `used` counts the turns of this assignment, and `before` those of all earlier ones. */
  turns: { limit: number; used: number; before: number };
  /** The budget with the least left, of those that the agent draws on. */
  budget: BudgetLeft | undefined;
}

export function hasSeen(seenStamps: SeenStamps, name: string): boolean {
  return FACT_KEY_PREFIX + name in seenStamps;
}

/** The facts that the agent has not seen, as a text that its siblings share and one of its own. `heard` is its updated stamps. */
export function describeNewFacts(
  facts: PromptFact[],
  seenStamps: SeenStamps,
): { shared: string; own: string; heard: SeenStamps } {
  const fresh = facts
    .map((fact) => ({ ...fact, key: FACT_KEY_PREFIX + fact.name, stamp: digestOf(fact.stamp ?? fact.text) }))
    .filter(({ key, stamp, text }) => text && seenStamps[key] !== stamp);
  const block = (areShared: boolean): string => {
    const lines = fresh.flatMap(({ text, isShared = false }) => (isShared === areShared ? text : []));
    return lines.length > 0 ? `<surroundings>\n${lines.join('\n')}\n</surroundings>` : '';
  };
  const earlier = Object.entries(seenStamps).filter(([key]) => key.startsWith(FACT_KEY_PREFIX));
  const heard = Object.fromEntries([...earlier, ...fresh.map(({ key, stamp }) => [key, stamp] as const)]);
  return { shared: block(true), own: block(false), heard };
}

/** The agent's limits, and a warning for each that is near its end. */
export function limitFacts({ turns, budget }: AgentLimits): PromptFact[] {
  const turnsLeft = turns.limit - turns.used;
  const isShortOfTurns = turnsLeft > 0 && turnsLeft <= Math.max(FEWEST_TURNS_TO_FINISH, turns.limit / 10);
  const facts: PromptFact[] = [{ name: 'turns', text: `An assignment has ${turns.limit} turns.`, isShared: true }];
  if (isShortOfTurns && turns.used > 0)
    facts.push({ name: 'few turns', text: `Turns left: ${turnsLeft}. ${FINISH}`, stamp: String(turns.before) });
  if (!budget) return facts;

  const { limitUsd, leftUsd, isOwn, neededUsd, turnUsd } = budget;
  const left = `${isOwn ? 'Your budget' : 'The budget that you share with others'} has ${dollars(Math.max(0, leftUsd))} left of ${dollars(limitUsd)}.`;
  const isShort = leftUsd - neededUsd <= Math.max(limitUsd * BUDGET_SHARE_TO_FINISH, turnUsd * AVERAGE_TURNS_TO_FINISH);
  const warning = isOwn ? FINISH : 'Waste no turn, and cut no corner: the work can go on with a higher budget.';
  const pause = neededUsd > 0 ? ` Work pauses at about ${dollars(neededUsd)}.` : '';
  // The warning is a fact of its own, so that it comes once even if the estimate wavers.
  const fact = isShort ? { name: 'little budget', text: `${left}${pause} ${warning}` } : { name: 'budget', text: left };
  return [...facts, { ...fact, stamp: String(limitUsd) }];
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}
