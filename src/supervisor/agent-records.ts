/* The only writer of the records of an agent's life. A fleet's client, which has no supervisor, calls these functions too. */
import type { Address } from '../core/address.ts';
import type { AgentState, Outcome } from '../core/outcome.ts';
import type { Entry, EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

export function recordSpawn(rollout: Rollout, fields: Omit<EntryOf<'agent.spawned'>, 'type'>): void {
  rollout.appendNoWait({ type: 'agent.spawned', ...fields });
}

export function recordStart(rollout: Rollout, fields: Omit<EntryOf<'agent.started'>, 'type'>): void {
  rollout.appendNoWait({ type: 'agent.started', ...fields });
}

export function recordRestart(rollout: Rollout, agent: Address, incarnation: number, reason: string): void {
  rollout.appendNoWait({ type: 'agent.restarted', agent, incarnation, reason });
}

export function recordState(rollout: Rollout, agent: Address, state: AgentState): void {
  rollout.appendNoWait({ type: 'agent.state', agent, state });
}

export function recordPause(rollout: Rollout, agent: Address, paused: boolean): Promise<unknown> {
  return rollout.append({ type: 'agent.paused', agent, paused });
}

export function recordEnd<Result>(
  rollout: { append(entry: Entry): Result },
  agent: Address,
  outcome: Outcome,
  tellsParent: boolean,
): Result {
  return rollout.append({ type: 'agent.ended', agent, outcome, tellsParent });
}
