import { Transcript } from '../actors/transcript.ts';
import { isWithin } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { putNotice } from '../mailbox/mailboxes.ts';
import type { Entry } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

/* For a rollout that goes on somewhere else: in a fork, or on another machine of a fleet. `from` is a part of each path that it had. */

/** These name branches and folders, which have the session's id in them. Mail may do so too, and may not have been read. */
const RENAMED: Entry['type'][] = [
  'agent.started',
  'plan.started',
  'plan.ended',
  'task.started',
  'task.moved',
  'task.ended',
  'session.ended',
  'mail',
];

/** What a model has seen or said cannot be changed, since its reasoning is bound to it. */
export function relocated(entry: Entry, from: string, to: string): Entry {
  const escaped = (words: string): string => JSON.stringify(words).slice(1, -1);
  if (!RENAMED.includes(entry.type)) return entry;
  return JSON.parse(JSON.stringify(entry).replaceAll(escaped(from), () => escaped(to))) as Entry;
}

/** Keeps agents out of the folders that they knew. */
export async function redirectAgents(rollout: Rollout, from: string, why: string): Promise<void> {
  const { state } = rollout;
  const moved = [...state.tasks.values()].flatMap(({ started, ending }) =>
    started?.branch && !ending ? [started] : [],
  );
  for (const { address: agent, thread, calls: begun } of state.agents.values()) {
    const home = moved.findLast(({ task }) => isWithin(agent, task));
    if (!home || thread === null) continue;
    const words = `${why}, and your folder has moved to ${home.folder}. Never use the old one.`;
    const transcript = new Transcript();
    for (const entry of await rollout.transcriptOf(agent)) transcript.apply(entry);
    for (const { id: callId } of transcript
      .unanswered()
      .filter((call) => !begun.has(call.id) && call.arguments.includes(from))) {
      rollout.appendNoWait({
        type: 'tool.result',
        agent,
        callId,
        content: text(`Not run. ${words}`),
        isError: true,
        cutShort: true,
      });
    }
    putNotice(rollout, agent, words).catch(fallBackTo(undefined));
  }
}
