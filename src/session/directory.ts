import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Locations } from '../config/locations.ts';
import { errnoOf, MycoError } from '../core/errors.ts';
import { firstRecord, lastRecord } from '../rollout/ends.ts';
import type { EntryOf } from '../rollout/records.ts';
import { isLive } from './control.ts';

export interface SessionRef {
  id: string;
  folder: string;
}

export function sessionRef(home: string, id: string): SessionRef {
  return { id, folder: join(home, 'sessions', id) };
}

export interface SessionSummary {
  id: string;
  project: string;
  title: string;
  /** Milliseconds since the epoch. */
  startedAt: number;
  /** `killed` is one that is not running and never recorded an end. */
  status: 'live' | 'killed' | EntryOf<'session.ended'>['status'];
}

/** The newest first. One that cannot be read must not hide the others; asking for it by id says what is wrong. */
export async function summariesIn(home: string, project?: string): Promise<SessionSummary[]> {
  const summaries: SessionSummary[] = [];
  for (const id of await sessionIds(home)) {
    const { folder } = sessionRef(home, id);
    const first = await firstRecord(folder).catch(() => undefined);
    if (first?.type !== 'session' || (project !== undefined && first.project !== project)) continue;
    // It may end between the two looks.
    const status = (await endOf(folder)) ?? ((await isLive(folder)) ? 'live' : ((await endOf(folder)) ?? 'killed'));
    summaries.push({ id, project: first.project, title: first.title, startedAt: first.time, status });
  }
  return summaries.sort((a, b) => b.startedAt - a.startedAt);
}

/** The session whose id starts with `prefix`; with none, this project's live session, or else its latest. */
export async function findSession({ home, project }: Locations, prefix?: string): Promise<SessionRef> {
  if (prefix !== undefined) {
    const matches = (await sessionIds(home)).filter((id) => id.startsWith(prefix));
    return sessionRef(
      home,
      theOne(matches, `start with "${prefix}"`) ?? notFound(`No session in ${home} starts with "${prefix}".`),
    );
  }
  const ours = await summariesIn(home, project);
  const live = ours.filter(({ status }) => status === 'live').map(({ id }) => id);
  return sessionRef(
    home,
    theOne(live, 'are live in this project') ?? ours[0]?.id ?? notFound(`No session has been started in ${project}.`),
  );
}

async function endOf(folder: string): Promise<SessionSummary['status'] | undefined> {
  const last = await lastRecord(folder).catch(() => undefined);
  return last?.type === 'session.ended' ? last.status : undefined;
}

function theOne(ids: string[], predicate: string): string | undefined {
  if (ids.length <= 1) return ids[0];
  throw new MycoError('UsageInvalid', `Several sessions ${predicate}: ${ids.slice(0, 20).join(', ')}.`, {
    hint: 'Choose one with `--session ID`.',
  });
}

function notFound(message: string): never {
  throw new MycoError('SessionNotFound', message);
}

async function sessionIds(home: string): Promise<string[]> {
  try {
    const entries = await readdir(join(home, 'sessions'), { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errnoOf(error) ?? '')) return [];
    throw error;
  }
}
