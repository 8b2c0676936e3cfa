/* Decides which mail starts an agent that has no assignment. */
import type { Outcome } from '../core/outcome.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { AgentFacts } from '../rollout/agent-facts.ts';
import { hasWorker, type LiveAgent } from './registry.ts';

/** Whether mail wakes an agent. A child's outcome wakes only the root of a chat, or a parent that ended `done` and may have more to say. */
export function isWokenBy(agent: LiveAgent, { state, isAssigned }: AgentFacts, { kind, status }: Mail): boolean {
  if (!hasWorker(agent) || kind === 'notice') return false;
  return kind !== 'outcome' || (status !== 'cancelled' && (state === 'done' || (isAssigned && !!agent.isChatRoot)));
}

/** Whether an agent that has just ended must start again, because mail came too late for it to read. */
export function hasMissedMail(agent: LiveAgent, facts: AgentFacts, outcome: Outcome): boolean {
  // An agent that keeps crashing might never read the mail, and so would be woken for ever.
  const crashed = outcome.status === 'failed' && outcome.error.code === 'AgentCrashed';
  if (crashed || outcome.status === 'cancelled' || facts.turns.total === 0) return false;
  return facts.unread.some((mail) => (agent.isChatRoot ? isWokenBy(agent, facts, mail) : mail.kind === 'message'));
}
