/* The text that tells agents about each other's states and outcomes. */
import type { Address } from '../core/address.ts';
import { clipped, text } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs } from '../core/text.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { SessionState } from '../rollout/state.ts';
import type { LiveAgent } from './registry.ts';
import { resolveWorkFolder } from '../tool-runtime/caller.ts';

const LONGEST_OUTCOME = 16_000;
const LONGEST_OUTCOME_IN_LIST = 1000;
const MOST_LINES = 100;

export function outcomeMail(from: Address, to: Address, outcome: Outcome): Mail {
  return {
    to,
    from,
    kind: 'outcome',
    status: outcome.status,
    content: text(describeOutcome(outcome, LONGEST_OUTCOME)),
  };
}

/** An outcome as text. An error's code comes first, so that running out of turns or a provider's failure cannot be misread. */
export function describeOutcome(outcome: Outcome, longest: number): string {
  if (outcome.status === 'done') return clipped(outcome.summary, longest);
  const { code, message, output } = outcome.error;
  return clipped([`${code}: ${message}`, output].filter(Boolean).join('\n'), longest);
}

/** A line for each agent. If there are too many, working agents come first, and then those that did not end `done`. */
export function statusLines(
  agents: LiveAgent[],
  state: SessionState,
  withOutcome?: (agent: LiveAgent) => boolean,
): string[] {
  const rank = (agent: LiveAgent): number =>
    agent.assignment ? 0 : state.agent(agent.address).state === 'done' ? 2 : 1;
  const shown = agents.length > MOST_LINES ? agents.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST_LINES) : agents;
  const lines = shown.map((agent) => {
    const { outcome, state: now } = state.agent(agent.address);
    const detail = outcome && withOutcome?.(agent) ? `: ${describeOutcome(outcome, LONGEST_OUTCOME_IN_LIST)}` : '';
    return `${agent.address} (${agent.role.name}): ${now}${detail}`;
  });
  return shown.length < agents.length ? [...lines, `and ${agents.length - shown.length} more`] : lines;
}

/** What an agent must still know when its conversation has been compacted. */
export function describeSituation(agent: LiveAgent, state: SessionState): string {
  const { jobs, scratchpad } = state.agent(agent.address);
  const working = agent.children.filter((child) => child.assignment);
  const children = statusLines(working, state);
  const running = [...jobs.values()].map(({ id, host, command }) => `${id} (on ${host}): ${command ?? 'a shell'}`);
  return paragraphs(
    `# As things stand\n\nYou are ${agent.address}, and your folder is ${resolveWorkFolder(agent).workFolder.folder}.`,
    children.length > 0 && `Your children at work:\n${children.join('\n')}`,
    running.length > 0 && `Your jobs and shells:\n${running.join('\n')}`,
    scratchpad && `Your scratchpad:\n${scratchpad}`,
  );
}
