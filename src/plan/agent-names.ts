/* Other tools' plans have `agent:` lines of their own, so one is a setting only if it names an agent that myco knows. */
import { agentNameIn } from '../config/agent-choice.ts';
import { startOf } from '../core/cuts.ts';
import { closestName } from './closest-name.ts';

const LONGEST_QUOTE = 60;

/** Passed as the list of known agents when a plan is read only for its tasks' ids, boxes and order, which do not depend on it. */
export const ONLY_TASKS: readonly string[] = [];

export function namesAgent(value: unknown, agents: readonly string[]): value is string {
  return typeof value === 'string' && agents.includes(agentNameIn(value));
}

/** The advice for an `agent:` line that names no known agent. */
export function unknownAgentAdvice(value: string, agents: readonly string[]): string {
  const problem = `There is no external agent called "${startOf(value, LONGEST_QUOTE)}".`;
  const meant = closestName(agentNameIn(value), agents);
  if (meant) return `${problem} Was "${meant}" meant?`;
  return `${problem} To choose one, name one of ${agents.join(', ')}, or add [agents.NAME] to the config.`;
}
