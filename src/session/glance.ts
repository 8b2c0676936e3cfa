import * as z from 'zod';
import { ROOT, type Address } from '../core/address.ts';
import { waitAtMost } from '../core/abort.ts';
import { fallBackTo } from '../core/errors.ts';
import { draftSchema, text, type Content, type Draft } from '../core/messages.ts';
import type { Redact } from '../core/secrets.ts';
import { usageSchema } from '../core/usage.ts';
import { effortFor } from '../models/resolve.ts';
import { metaSchema, recordSchema, termsSchema, type RolloutRecord } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Member } from '../supervisor/roster.ts';
import { agentView, agentViewSchema, approvalView, approvalViewSchema } from './views.ts';

/* A viewer asks for what is new whenever it is ready for it. Nothing is pushed, so it can neither slow the session nor fall behind. */

const MOST_RECORDS = 300;
const MOST_NEWS = 500;
const MOST_AT_WORK = 8;
/** A thread that is blocked must not freeze the viewer too. */
const PEEK_MS = 200;

const NEWS =
  /^(notice|host\.|approval\.|task\.(started|ended|moved|returned|held)|agent\.(retry|restarted|paused|ended))/;

export const glanceQuerySchema = z.object({
  agent: z.string(),
  /** The `seq` up to which the viewer has that agent's transcript, and the news. */
  after: z.number(),
  newsAfter: z.number(),
});
export type GlanceQuery = z.infer<typeof glanceQuerySchema>;

export const glanceSchema = z.object({
  seq: z.number(),
  /** The agent's transcript and the session's news, in order. */
  records: z.array(recordSchema),
  /** Set if more of the transcript is new than is sent. */
  isCut: z.boolean(),
  draft: draftSchema.optional(),
  agent: agentViewSchema.extend({
    isAtWork: z.boolean(),
    effort: z.string().nullable(),
    contextTokens: z.number(),
    contextWindow: z.number().nullable(),
    /** What each call that is under way does. */
    calls: z.array(z.string()),
    scratchpad: z.string(),
  }),
  /** How many other agents have work, and a few of those that are busiest. */
  othersAtWork: z.number(),
  others: z.array(agentViewSchema),
  approvals: z.array(approvalViewSchema),
  jobs: z.array(z.object({ agent: z.string(), id: z.string(), host: z.string(), command: z.string().optional() })),
  usage: usageSchema,
  meta: metaSchema,
  terms: termsSchema,
  isChat: z.boolean(),
});
export type Glance = z.infer<typeof glanceSchema>;

/** Keeps the latest of the events that are in no transcript. */
export class News {
  readonly #records: RolloutRecord[] = [];

  add(record: RolloutRecord): void {
    if (!NEWS.test(record.type) || (record.type === 'agent.ended' && record.outcome.status === 'done')) return;
    if (this.#records.push(record) > MOST_NEWS) this.#records.shift();
  }

  between(after: number, upTo: number): RolloutRecord[] {
    return this.#records.filter(({ seq }) => seq > after && seq <= upTo);
  }
}

/** What is known of an agent besides its records. */
export type Presence = Pick<Member, 'address' | 'model' | 'actor' | 'lingers'> & { engagement?: unknown };

export interface GlanceParts {
  rollout: Rollout;
  roster: { has(address: Address): boolean; get(address: Address): Presence; find(name: string): Presence };
  news: News;
  redact: Redact;
}

export async function glanceAt(
  { agent, after, newsAfter }: GlanceQuery,
  { rollout, roster, news, redact }: GlanceParts,
): Promise<Glance> {
  const member = roster.find(agent);
  const { address } = member;
  const draft = await draftOf(member);

  // All of this is as it was at one record.
  const { state } = rollout;
  const [seq, now, facts] = [state.lastSeq, Date.now(), state.agent(address)];
  const all = [...state.agents.values()];
  const others = all.filter(
    (other) =>
      other.address !== address &&
      roster.has(other.address) &&
      roster.get(other.address).engagement &&
      other.address !== ROOT,
  );
  const busiest = others.filter((other) => other.state !== 'queued').slice(0, MOST_AT_WORK);
  const snapshot = {
    seq,
    agent: {
      ...agentView(facts, state, now),
      isAtWork: member.engagement !== undefined,
      effort: member.model && member.model.thinking.by !== 'none' ? effortFor(member.model, facts.effort) : null,
      contextTokens: facts.contextTokens,
      contextWindow: member.model?.contextWindow ?? null,
      calls: [...facts.calls.values()].map(({ action }) => action),
      scratchpad: facts.scratchpad,
    },
    othersAtWork: others.length,
    others: busiest.map((other) => agentView(other, state, now)),
    approvals: state.pendingApprovals().map(approvalView),
    jobs: all.flatMap(({ jobs }) => [...jobs.values()]).slice(0, MOST_RECORDS),
    usage: state.usage,
    meta: state.meta,
    terms: state.terms,
    isChat: roster.get(ROOT).lingers === true,
  };

  const own = await rollout.latestOf(address, after, MOST_RECORDS);
  const isForIt = (record: RolloutRecord): boolean =>
    !record.type.startsWith('agent.') || ('agent' in record && record.agent === address);
  const records = [...own.map(withoutImages), ...news.between(newsAfter, seq).filter(isForIt)].sort(
    (a, b) => a.seq - b.seq,
  );
  // The draft was seen first, and may be on record by now.
  const isStale = own.some(({ type }) => type === 'reply' || type === 'compacted');
  return {
    ...snapshot,
    records,
    isCut: own.length === MOST_RECORDS,
    draft: draft && !isStale ? { ...draft, text: redact(draft.text), reasoning: redact(draft.reasoning) } : undefined,
  };
}

async function draftOf({ actor }: Presence): Promise<Draft | undefined> {
  let draft: Draft | undefined;
  if (actor)
    await waitAtMost(
      PEEK_MS,
      actor.peek().then((seen) => (draft = seen), fallBackTo(undefined)),
    );
  return draft;
}

/** Each part keeps its place, which is how its source is known. */
function withoutImages(record: RolloutRecord): RolloutRecord {
  const asWords = (content: Content): Content => content.flatMap((part) => (part.type === 'image' ? text('') : [part]));
  return 'content' in record ? { ...record, content: asWords(record.content) } : record;
}
