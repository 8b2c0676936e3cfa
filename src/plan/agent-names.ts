/* Other tools' plans have `agent:` lines of their own, so one is a setting only if it names an agent that myco knows. */
import { agentNameIn } from '../config/agent-choice.ts';
import { startOf } from '../core/cuts.ts';
import { closestName } from './closest-name.ts';

const LONGEST_QUOTE = 60;

/** Stands for the known agents when a plan is read only for its tasks' ids, boxes and order, which no agent changes. */
export const ONLY_TASKS: readonly string[] = [];

export function namesAgent(value: unknown, agents: readonly string[]): value is string {
  return typeof value === 'string' && agents.includes(agentNameIn(value));
}

/** Says how to make a setting of an `agent:` whose value is no known agent. */
export function unknownAgentAdvice(value: string, agents: readonly string[]): string {
  const problem = `There is no external agent called "${startOf(value, LONGEST_QUOTE)}".`;
  const meant = closestName(agentNameIn(value), agents);
  if (meant) return `${problem} Was "${meant}" meant?`;
  return `${problem} To choose one, name one of ${agents.join(', ')}, or add [agents.NAME] to the config.`;
}
