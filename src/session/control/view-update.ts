/* Answers a viewer's poll. Nothing is pushed to a viewer, so it can neither slow the session nor fall behind. */
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod';
import { ROOT, type Address } from '../../core/address.ts';
import { waitAtMost } from '../../core/abort.ts';
import { endOf, startOf } from '../../core/cuts.ts';
import { fallBackTo } from '../../core/errors.ts';
import {
  commandSoFarSchema,
  replyDraftSchema,
  text,
  type CommandSoFar,
  type Content,
  type ReplyDraft,
} from '../../core/messages.ts';
import type { Redact } from '../../core/secrets.ts';
import { usageSchema } from '../../core/usage.ts';
import { effortFor } from '../../models/effort.ts';
import { metaSchema, recordSchema, sessionSettingsSchema, type RolloutRecord } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { LiveAgent } from '../../supervisor/registry.ts';
import { agentView, agentViewSchema, approvalView, approvalViewSchema } from './views.ts';

const MOST_RECORDS = 300;
const MOST_RECENT_EVENTS = 500;
const MOST_AT_WORK = 8;
const RUNNING_COMMANDS = { most: 4, commandChars: 200, outputChars: 8000 };
/** An unfinished word that is longer than this may be the start of a key, which cannot be redacted until it is whole. */
const LONGEST_UNFINISHED_WORD = 7;
/** How long a poll waits for an agent's streaming reply, so that a blocked thread does not freeze the viewer too. */
const PEEK_MS = 200;

/** The types of the events that a viewer shows, or how those types begin. */
const SHOWN_EVENTS = [
  'notice',
  'host.',
  'approval.',
  'outage.',
  ...['started', 'asked', 'retried', 'ended', 'moved', 'returned', 'held', 'evidence'].map((name) => `task.${name}`),
  ...['evidence', 'extended', 'changed'].map((name) => `plan.${name}`),
  ...['retry', 'restarted', 'paused', 'ended'].map((name) => `agent.${name}`),
];

export const viewQuerySchema = z.object({
  agent: z.string(),
  /** The last `seq` that the viewer has of the agent's transcript (`after`), and of the recent events (`newsAfter`). */
  after: z.number(),
  newsAfter: z.number(),
  /** The agent whose running commands the viewer shows, if it shows any. */
  outputOf: z.string().optional(),
});
export type ViewQuery = z.infer<typeof viewQuerySchema>;

export const viewUpdateSchema = z.object({
  seq: z.number(),
  /** The agent's transcript and the session's recent events, in order. */
  records: z.array(recordSchema),
  /** Set if the transcript has more new records than this update holds. */
  isCut: z.boolean(),
  draft: replyDraftSchema.optional(),
  running: z.array(commandSoFarSchema).optional(),
  agent: agentViewSchema.extend({
    isAtWork: z.boolean(),
    effort: z.string().nullable(),
    contextTokens: z.number(),
    contextWindow: z.number().nullable(),
    /** What each call that is under way does. */
    calls: z.array(z.string()),
    scratchpad: z.string(),
  }),
  /** How many other agents have work, and the first few that are not queued. */
  othersAtWork: z.number(),
  others: z.array(agentViewSchema),
  approvals: z.array(approvalViewSchema),
  jobs: z.array(z.object({ agent: z.string(), id: z.string(), host: z.string(), command: z.string().optional() })),
  usage: usageSchema,
  meta: metaSchema,
  terms: sessionSettingsSchema,
  isChat: z.boolean(),
});
export type ViewUpdate = z.infer<typeof viewUpdateSchema>;

/** Keeps the latest of the events that a viewer shows and that are in no transcript. */
export class RecentEvents {
  readonly #records: RolloutRecord[] = [];

  add(record: RolloutRecord): void {
    const isShown = SHOWN_EVENTS.some((start) => record.type.startsWith(start));
    if (!isShown || (record.type === 'agent.ended' && record.outcome.status === 'done')) return;
    if (this.#records.push(record) > MOST_RECENT_EVENTS) this.#records.shift();
  }

  between(after: number, upTo: number): RolloutRecord[] {
    return this.#records.filter(({ seq }) => seq > after && seq <= upTo);
  }
}

/** What is known of an agent besides its records. */
export type LiveState = Pick<LiveAgent, 'address' | 'model' | 'runningWorker' | 'isChatRoot'> & {
  assignment?: unknown;
};

export interface ViewUpdateDeps {
  rollout: Rollout;
  registry: { has(address: Address): boolean; get(address: Address): LiveState; find(name: string): LiveState };
  recentEvents: RecentEvents;
  redact: Redact;
  /** Unset for a run on a fleet, whose commands are in other processes. */
  hostTools?: { running: { peek(agent: Address): CommandSoFar[] } };
}

export async function buildViewUpdate(
  { agent: name, after, newsAfter, outputOf }: ViewQuery,
  { rollout, registry, recentEvents, redact, hostTools }: ViewUpdateDeps,
): Promise<ViewUpdate> {
  const agent = registry.find(name);
  const { address } = agent;
  const draft = await peekDraft(agent);

  // Nothing is awaited until the snapshot is complete, so all of it is as of one record.
  const { state } = rollout;
  const [seq, now, facts] = [state.lastSeq, Date.now(), state.agent(address)];
  const all = [...state.agents.values()];
  const hasWork = (other: Address): boolean => registry.has(other) && Boolean(registry.get(other).assignment);
  const others = all.filter((other) => other.address !== address && other.address !== ROOT && hasWork(other.address));
  const active = others.filter((other) => other.state !== 'queued').slice(0, MOST_AT_WORK);
  const running = outputOf === undefined ? [] : commandsOf(registry.find(outputOf), hostTools);
  const snapshot = {
    seq,
    running: running.slice(0, RUNNING_COMMANDS.most).map((each) => fitToShow(each, redact)),
    agent: {
      ...agentView(facts, state, now),
      isAtWork: agent.assignment !== undefined,
      effort: agent.model && agent.model.thinking.by !== 'none' ? effortFor(agent.model, facts.effort) : null,
      contextTokens: facts.contextTokens,
      contextWindow: agent.model?.contextWindow ?? null,
      calls: [...facts.calls.values()].map(({ action }) => action),
      scratchpad: facts.scratchpad,
    },
    othersAtWork: others.length,
    others: active.map((other) => agentView(other, state, now)),
    approvals: state.pendingApprovals().map(approvalView),
    jobs: all.flatMap(({ jobs }) => [...jobs.values()]).slice(0, MOST_RECORDS),
    usage: state.usage,
    meta: state.meta,
    terms: state.terms,
    isChat: registry.get(ROOT).isChatRoot === true,
  };

  const transcript = await rollout.latestOf(address, after, MOST_RECORDS);
  const isShown = (record: RolloutRecord): boolean =>
    !record.type.startsWith('agent.') || ('agent' in record && record.agent === address);
  const events = recentEvents.between(newsAfter, seq).filter(isShown);
  const records = [...transcript.map(withoutImages), ...events].sort((a, b) => a.seq - b.seq);
  // Drop the streaming draft if a reply or compaction has been recorded since the draft was read, or the text would show twice.
  const isStale = transcript.some(({ type }) => type === 'reply' || type === 'compacted');
  return {
    ...snapshot,
    records,
    isCut: transcript.length === MOST_RECORDS,
    draft: draft && !isStale ? { ...draft, text: redact(draft.text), reasoning: redact(draft.reasoning) } : undefined,
  };
}

function commandsOf({ address, runningWorker }: LiveState, hostTools: ViewUpdateDeps['hostTools']): CommandSoFar[] {
  return [...(hostTools?.running.peek(address) ?? []), ...(runningWorker?.peekCommands?.() ?? [])];
}

function fitToShow({ command, output }: CommandSoFar, redact: Redact): CommandSoFar {
  const { commandChars, outputChars } = RUNNING_COMMANDS;
  const tail = endOf(redact(stripVTControlCharacters(endOf(output, 2 * outputChars))), outputChars);
  const lastWord = tail.split(/\s/).at(-1) ?? '';
  const isHeld = lastWord.length > LONGEST_UNFINISHED_WORD && /[a-z]/i.test(lastWord);
  return { command: startOf(redact(command), commandChars), output: isHeld ? tail.slice(0, -lastWord.length) : tail };
}

async function peekDraft({ runningWorker }: LiveState): Promise<ReplyDraft | undefined> {
  let draft: ReplyDraft | undefined;
  const peeked = runningWorker?.peek().then((seen) => (draft = seen), fallBackTo(undefined));
  if (peeked) await waitAtMost(PEEK_MS, peeked);
  return draft;
}

/** Replaces each image in a record with empty text. Removing it would shift the indexes by which `sources` refers to the parts. */
function withoutImages(record: RolloutRecord): RolloutRecord {
  const asText = (content: Content): Content => content.flatMap((part) => (part.type === 'image' ? text('') : [part]));
  return 'content' in record ? { ...record, content: asText(record.content) } : record;
}
