import type { Locations } from '../config/locations.ts';
import { messageAsText } from '../context/compaction.ts';
import { ROOT, type Address } from '../core/address.ts';
import { endOf } from '../core/cuts.ts';
import { MycoError } from '../core/errors.ts';
import { text, type Message } from '../core/messages.ts';
import { shortened } from '../core/text.ts';
import { resolveAddress } from '../mailbox/addresses.ts';
import { readHistory } from '../rollout/history.ts';
import type { RolloutRecord } from '../rollout/records.ts';
import { replay } from '../rollout/replay.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { MetaRequest } from '../tools/delegation-contract.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { findSessionRef, listSummaries } from './store.ts';
import { recordMeta } from './records.ts';

const MOST_LISTED = 30;

export interface MetaDeps {
  ref: SessionRef;
  locations: Locations;
  rollout: Rollout;
  /** With `sandbox.mode = "on"`, not even the root may read another session's rollout. */
  isRootConfined: boolean;
}

/** Answers the `session_meta` tool. Any agent but the root has only its own scratchpad and its own transcript. */
export async function answerMeta(agent: LiveAgent, request: MetaRequest, deps: MetaDeps): Promise<string> {
  const { ref, locations, rollout } = deps;
  const { action, title, pull_requests: pullRequests, worktrees, scratchpad } = request;
  const isRoot = agent.address === ROOT;
  const looksElsewhere = action === 'list' || !ref.id.startsWith(request.session ?? '');
  const isAboutOthers =
    (request.agent ?? agent.address) !== agent.address || (title ?? pullRequests ?? worktrees) !== undefined;
  if (!isRoot && (looksElsewhere || isAboutOthers))
    throw refusal('Only the root may do that. You have your own scratchpad and transcript.');
  if (looksElsewhere && deps.isRootConfined)
    throw refusal('The sandbox hides other sessions. `sandbox.mode = "auto"` would allow it.');

  if (action === 'set') {
    if (looksElsewhere) throw refusal('Another session can only be read.');
    await recordMeta(rollout, { agent: agent.address, title, pullRequests, worktrees, scratchpad });
    return 'Set.';
  }
  if (action === 'list') {
    const sessions = (await listSummaries(locations.home, locations.project)).slice(0, MOST_LISTED);
    const lines = sessions.map((each) => {
      const started = new Date(each.startedAt).toISOString().slice(0, 16);
      return [each.id, started, each.status, each.title, ...each.pullRequests].join('  ');
    });
    return [`This is ${ref.id}.`, ...lines].join('\n');
  }
  const session = looksElsewhere ? await findSessionRef(locations, request.session) : ref;
  const state = looksElsewhere ? (await readHistory(session.folder)).state : rollout.state;
  const subject = resolveAddress(request.agent ?? agent.address, state.agents);
  return action === 'get' ? describe(session, state, subject) : transcriptPage(session, subject, request);
}

function describe({ id }: SessionRef, state: SessionState, agent: Address): string {
  const { title, pullRequests, worktrees } = state.meta;
  const { scratchpad } = state.agent(agent);
  return JSON.stringify({ session: id, title, pull_requests: pullRequests, worktrees, scratchpad });
}

async function transcriptPage(
  { folder }: SessionRef,
  agent: Address,
  { from = 0, query, outputBytes }: MetaRequest,
): Promise<string> {
  const passages: string[] = [];
  let room = outputBytes;
  for await (const [record] of replay(folder)) {
    const message = record.seq >= from && 'agent' in record && record.agent === agent ? messageIn(record) : undefined;
    const whole = message && messageAsText(message, { words: Infinity, tools: Infinity });
    const found = whole?.toLowerCase().indexOf(query?.toLowerCase() ?? '') ?? -1;
    if (!whole || found === -1) continue;
    // The record that a page starts at gets all the room that it needs.
    const longest = record.seq === from ? outputBytes : Math.floor(outputBytes / 8);
    const start = Math.max(0, found - Math.floor(longest / 4));
    const passage = `#${record.seq} ${start > 0 ? '…' : ''}${shortened(endOf(whole, whole.length - start), longest)}`;
    if ((room -= passage.length) < 0 && passages.length > 0)
      return [...passages, `[There is more, from ${record.seq}.]`].join('\n\n');
    passages.push(passage);
  }
  return passages.join('\n\n') || 'Nothing was found.';
}

function messageIn(record: RolloutRecord): Message | undefined {
  if (record.type === 'prompt') return { role: 'user', ...record };
  if (record.type === 'reply') return { role: 'assistant', ...record };
  if (record.type === 'compacted')
    return { role: 'user', content: text(`Compacted, to these notes: ${record.summary}`) };
  return record.type === 'tool.result' ? { role: 'tool', ...record } : undefined;
}

function refusal(message: string): MycoError {
  return new MycoError('PermissionDenied', message);
}
