import type { Address } from '../core/address.ts';
import { clipped, text } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs } from '../core/text.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { SessionState } from '../rollout/state.ts';
import type { LiveAgent } from './registry.ts';
import { placeOf } from '../tool-runtime/caller.ts';

/* What agents are told about each other. */

const LONGEST_OUTCOME = 16_000;
const LONGEST_GLIMPSE = 1000;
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

/** The code comes first, so that running out of turns or a provider's failure cannot be mistaken for anything else. */
export function describeOutcome(outcome: Outcome, longest: number): string {
  const words =
    outcome.status === 'done'
      ? outcome.summary
      : [`${outcome.error.code}: ${outcome.error.message}`, outcome.error.output].filter(Boolean).join('\n');
  return clipped(words, longest);
}

/** A line for each agent. Where there are too many, those still at work come first. */
export function statusLines(
  members: LiveAgent[],
  state: SessionState,
  withOutcome: (agent: LiveAgent) => boolean,
): string[] {
  const urgent = (agent: LiveAgent): number =>
    agent.assignment ? 0 : state.agent(agent.address).state === 'done' ? 2 : 1;
  const shown =
    members.length > MOST_LINES ? members.toSorted((a, b) => urgent(a) - urgent(b)).slice(0, MOST_LINES) : members;
  const lines = shown.map((agent) => {
    const { outcome, state: now } = state.agent(agent.address);
    const detail = outcome && withOutcome(agent) ? `: ${describeOutcome(outcome, LONGEST_GLIMPSE)}` : '';
    return `${agent.address} (${agent.role.name}): ${now}${detail}`;
  });
  return shown.length < members.length ? [...lines, `and ${members.length - shown.length} more`] : lines;
}

/** What an agent must still know when its conversation has been compacted. */
export function situationOf(agent: LiveAgent, state: SessionState): string {
  const { jobs, scratchpad } = state.agent(agent.address);
  const children = statusLines(
    agent.children.filter((child) => child.assignment),
    state,
    () => false,
  );
  const running = [...jobs.values()].map(({ id, host, command }) => `${id} (on ${host}): ${command ?? 'a shell'}`);
  return paragraphs(
    `# As things stand\n\nYou are ${agent.address}, and your folder is ${placeOf(agent).place.folder}.`,
    children.length > 0 && `Your children at work:\n${children.join('\n')}`,
    running.length > 0 && `Your jobs and shells:\n${running.join('\n')}`,
    scratchpad && `Your scratchpad:\n${scratchpad}`,
  );
}
