/* Adapts a rollout that continues in a fork or on another fleet worker. `from` is the part of its old paths that changes. */
import { Transcript } from '../actors/transcript.ts';
import { isWithin } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { putNotice } from '../mailbox/mailboxes.ts';
import type { Entry } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

/** The records that name branches and folders, which contain the session's id. Unread mail may name them too. */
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

/** Replaces `from` with `to` in a record. Transcripts stay unchanged, because providers bind a model's reasoning to the exact text before it. */
export function relocated(entry: Entry, from: string, to: string): Entry {
  const escaped = (words: string): string => JSON.stringify(words).slice(1, -1);
  if (!RENAMED.includes(entry.type)) return entry;
  return JSON.parse(JSON.stringify(entry).replaceAll(escaped(from), () => escaped(to))) as Entry;
}

/** Tells each agent whose worktree has moved, and fails its unstarted tool calls that name the old folder. */
export async function redirectAgents(rollout: Rollout, from: string, why: string): Promise<void> {
  const { state } = rollout;
  const moved = [...state.tasks.values()].flatMap(({ started, ending }) =>
    started?.branch && !ending ? [started] : [],
  );
  for (const { address: agent, thread, calls: begun } of state.agents.values()) {
    const worktree = moved.findLast(({ task }) => isWithin(agent, task));
    if (!worktree || thread === null) continue;
    const words = `${why}, and your folder has moved to ${worktree.folder}. Never use the old one.`;
    const transcript = new Transcript();
    for (const entry of await rollout.transcriptOf(agent)) transcript.apply(entry);
    const content = text(`Not run. ${words}`);
    for (const call of transcript.unanswered()) {
      if (begun.has(call.id) || !call.arguments.includes(from)) continue;
      rollout.appendNoWait({ type: 'tool.result', agent, callId: call.id, content, isError: true, cutShort: true });
    }
    putNotice(rollout, agent, words).catch(fallBackTo(undefined));
  }
}
