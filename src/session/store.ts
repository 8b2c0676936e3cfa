import { createHash } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { customAlphabet } from 'nanoid';
import type { Locations } from '../config/locations.ts';
import { errnoOf, MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { readEnding, readHeader, type SessionHeader } from '../rollout/first-and-last.ts';
import { readMeta } from '../rollout/meta-file.ts';
import { FORMAT_VERSION, type Ending, type Meta } from '../rollout/records.ts';
import { sessionRef, type SessionRef } from '../rollout/session-folder.ts';
import { isLive } from './control/socket.ts';

/** Safe in a branch name and on any file system, and with nothing to misread. */
export const newSessionId = customAlphabet('23456789abcdefghjkmnpqrstuvwxyz', 10);

/** In the folder of a session that may have left files on other hosts, so that `myco clean` connects for no other. */
export const USED_HOSTS = 'used-hosts';

/** On every process that is started for the session in that folder. */
export function processMarkOf(sessionFolder: string): string {
  return createHash('sha256').update(sessionFolder).digest('hex').slice(0, 16);
}

export const LONGEST_TITLE = 200;

export interface SessionSummary extends Meta {
  id: string;
  project: string;
  /** A `conversation` is a chat or a prompt. */
  kind: 'conversation' | 'plan' | 'draft';
  /** Milliseconds since the epoch. */
  startedAt: number;
  /**
   * `killed` is one that is not running and has no end on record, unless it is on a fleet, and so only `detached`. Asking for an
   * `unreadable` one says what is wrong.
   */
  status: 'live' | 'killed' | 'detached' | 'unreadable' | Ending['status'];
  /** Whether `myco resume` has anything left to do. */
  resumable: boolean;
  landed: boolean;
  /** The id of the session that it was forked from. */
  forkOf: string | null;
  /** The branch that holds work which has passed and not landed. */
  branch: string | null;
}

/** Whose first line is damaged. */
const UNLABELLED: SessionHeader = { time: 0, version: Infinity, project: '', title: '' };

/** The newest first. */
export async function summariesIn(home: string, project?: string): Promise<SessionSummary[]> {
  const summaries: SessionSummary[] = [];
  for (const [ref, label] of await labelsIn(home, project)) summaries.push(await summaryOf(ref, label));
  // A chat that was killed before anything was said in it.
  return summaries.filter(({ title, status }) => title !== '' || status !== 'killed');
}

/** The sessions of the plan in that file, the newest first, as far back as the last that landed work. */
export async function sessionsOfPlan({ home, project }: Locations, plan: string): Promise<SessionSummary[]> {
  const summaries: SessionSummary[] = [];
  for (const [ref, label] of await labelsIn(home, project)) {
    if (label.plan === plan) summaries.push(await summaryOf(ref, label));
    if (summaries.at(-1)?.landed) break;
  }
  return summaries;
}

/** The session whose id starts with `prefix`; with none, this project's live session, or else its latest. */
export async function findRef({ home, project }: Locations, prefix?: string): Promise<SessionRef> {
  if (prefix !== undefined) {
    const matches = (await sessionIds(home)).filter((id) => id.startsWith(prefix));
    return sessionRef(
      home,
      theOne(matches, `start with "${prefix}"`) ??
        notFound(`No session in ${home} starts with "${prefix}".`, '`myco sessions --all` lists them.'),
    );
  }
  const ours = await summariesIn(home, project);
  const live = ours.filter(({ status }) => status === 'live').map(({ id }) => id);
  return sessionRef(
    home,
    theOne(live, 'are live in this project') ?? ours[0]?.id ?? notFound(`No session has been started in ${project}.`),
  );
}

async function labelsIn(home: string, project: string | undefined): Promise<[SessionRef, SessionHeader][]> {
  return (await sessionIds(home))
    .map((id) => sessionRef(home, id))
    .map((ref): [SessionRef, SessionHeader] => [ref, readHeader(ref.folder) ?? UNLABELLED])
    .filter(([, label]) => project === undefined || label.project === project)
    .sort(([, a], [, b]) => b.time - a.time);
}

export async function summaryOf(
  { id, folder }: SessionRef,
  { project, title, time, version, forkOf, plan, draft, fleet }: SessionHeader = readHeader(folder) ?? UNLABELLED,
): Promise<SessionSummary> {
  const known = {
    id,
    project,
    kind: plan ? ('plan' as const) : draft ? ('draft' as const) : ('conversation' as const),
    ...(readMeta(folder) ?? { title, pullRequests: [], worktrees: [] }),
    startedAt: time,
    forkOf: forkOf?.session ?? null,
    resumable: false,
    landed: false,
    branch: null,
  };
  if (version > FORMAT_VERSION) return { ...known, status: 'unreadable' };
  let ending = readEnding(folder);
  if (!ending && (await isLive(folder))) return { ...known, status: 'live' };
  // It may have ended between the two looks.
  ending ??= readEnding(folder);
  const { status = fleet ? 'detached' : 'killed', resumable = true, landed = false, branch = null } = ending ?? {};
  return { ...known, status, resumable, landed, branch };
}

function theOne(ids: string[], predicate: string): string | undefined {
  if (ids.length <= 1) return ids[0];
  throw new MycoError('UsageInvalid', `Several sessions ${predicate}: ${someOf(ids, 20)}.`, {
    hint: 'Name one by its id; most commands take `--session ID`.',
  });
}

function notFound(message: string, hint?: string): never {
  throw new MycoError('SessionNotFound', message, { hint });
}

async function sessionIds(home: string): Promise<string[]> {
  try {
    const entries = await readdir(join(home, 'sessions'), { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith('.')).map((entry) => entry.name);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errnoOf(error) ?? '')) return [];
    throw error;
  }
}
