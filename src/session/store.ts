/* Lists and finds the sessions in `$MYCO_HOME/sessions`. */
import { createHash } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { customAlphabet } from 'nanoid';
import type { Locations } from '../config/locations.ts';
import { errnoOf, fallBackTo, MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { readEnding, readHeader, type SessionHeader } from '../rollout/header-and-ending.ts';
import { readMeta } from '../rollout/meta-file.ts';
import { FORMAT_VERSION, type Ending, type Meta } from '../rollout/records.ts';
import { sessionRef, type SessionRef } from '../rollout/session-folder.ts';
import { isLive } from './control/socket.ts';

/** Ids are safe in a branch name and on any file system, and have no look-alike characters. */
export const newSessionId = customAlphabet('23456789abcdefghjkmnpqrstuvwxyz', 10);

/** An empty file in the folder of a session that may have left files on remote hosts. Without it, `myco clean` connects to none. */
export const USED_HOSTS = 'used-hosts';

/** The tag in the environment of every process of a session, by which a later myco can find and end them. */
export function processTagOf(sessionFolder: string): string {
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
   * A session that is not running and has no recorded end is `killed`, or `detached` if it is on a fleet. Opening an
   * `unreadable` session gives an error that says what is wrong.
   */
  status: 'live' | 'killed' | 'detached' | 'unreadable' | Ending['status'];
  /** Whether `myco resume` has anything left to do. */
  resumable: boolean;
  landed: boolean;
  /** The id of the session that this one was forked from. */
  forkOf: string | null;
  /** The branch that holds work which has passed and not landed. */
  branch: string | null;
}

/** Stands in for the header of a rollout whose first line is damaged. */
const DAMAGED_HEADER: SessionHeader = { time: 0, version: Infinity, project: '', title: '' };

/** The sessions of one project, or of all, the newest first. */
export async function listSummaries(home: string, project?: string): Promise<SessionSummary[]> {
  const summaries: SessionSummary[] = [];
  for (const [ref, header] of await readHeaders(home, project)) summaries.push(await readSessionSummary(ref, header));
  // Leaves out chats that were killed before their first message.
  return summaries.filter(({ title, status }) => title !== '' || status !== 'killed');
}

/** The sessions of the plan in that file, the newest first, as far back as the last that landed work. */
export async function sessionsOfPlan({ home, project }: Locations, plan: string): Promise<SessionSummary[]> {
  const summaries: SessionSummary[] = [];
  for (const [ref, header] of await readHeaders(home, project)) {
    if (header.plan === plan) summaries.push(await readSessionSummary(ref, header));
    if (summaries.at(-1)?.landed) break;
  }
  return summaries;
}

/** The session whose id starts with `prefix`; with none, this project's live session, or else its latest. */
export async function findSessionRef({ home, project }: Locations, prefix?: string): Promise<SessionRef> {
  if (prefix !== undefined) {
    const matches = (await sessionIds(home)).filter((id) => id.startsWith(prefix));
    const id = onlyOne(matches, `start with "${prefix}"`);
    if (!id) notFound(`No session in ${home} starts with "${prefix}".`, '`myco sessions --all` lists them.');
    return sessionRef(home, id);
  }
  const ours = await listSummaries(home, project);
  const live = ours.filter(({ status }) => status === 'live').map(({ id }) => id);
  const id = onlyOne(live, 'are live in this project') ?? ours[0]?.id;
  return sessionRef(home, id ?? notFound(`No session has been started in ${project}.`));
}

async function readHeaders(home: string, project: string | undefined): Promise<[SessionRef, SessionHeader][]> {
  return (await sessionIds(home))
    .map((id) => sessionRef(home, id))
    .map((ref): [SessionRef, SessionHeader] => [ref, readHeader(ref.folder) ?? DAMAGED_HEADER])
    .filter(([, header]) => project === undefined || header.project === project)
    .sort(([, a], [, b]) => b.time - a.time);
}

export async function readSessionSummary(
  { id, folder }: SessionRef,
  { project, title, time, version, forkOf, plan, draft, fleet }: SessionHeader = readHeader(folder) ?? DAMAGED_HEADER,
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
  // The session may have ended since its rollout was read.
  ending ??= readEnding(folder);
  const { status = fleet ? 'detached' : 'killed', resumable = true, landed = false, branch = null } = ending ?? {};
  return { ...known, status, resumable, landed, branch };
}

function onlyOne(ids: string[], predicate: string): string | undefined {
  if (ids.length <= 1) return ids[0];
  throw new MycoError('UsageInvalid', `Several sessions ${predicate}: ${someOf(ids, 20)}.`, {
    hint: 'Name one by its id; most commands take `--session ID`.',
  });
}

function notFound(message: string, hint?: string): never {
  throw new MycoError('SessionNotFound', message, { hint });
}

async function sessionIds(home: string): Promise<string[]> {
  const isMissing = (error: unknown): boolean => ['ENOENT', 'ENOTDIR'].includes(errnoOf(error) ?? '');
  const entries = await readdir(join(home, 'sessions'), { withFileTypes: true }).catch(fallBackTo([], isMissing));
  return entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith('.')).map((entry) => entry.name);
}
