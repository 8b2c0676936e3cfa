import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Locations } from '../config/locations.ts';
import { errnoOf, MycoError } from '../core/errors.ts';
import type { RecordOf } from '../rollout/records.ts';
import { replay } from '../rollout/replay.ts';
import { isLive } from './control.ts';

export interface SessionRef {
  id: string;
  folder: string;
}

export function sessionRef(home: string, id: string): SessionRef {
  return { id, folder: join(home, 'sessions', id) };
}

/** The session whose id starts with `prefix`; with none, this project's live session, or else its latest. */
export async function findSession({ home, project }: Locations, prefix?: string): Promise<SessionRef> {
  const all = (await sessionIds(home)).map((id) => sessionRef(home, id));
  if (prefix !== undefined) {
    const matches = all.filter(({ id }) => id.startsWith(prefix));
    return theOne(matches, `start with "${prefix}"`) ?? notFound(`No session in ${home} starts with "${prefix}".`);
  }

  const ours: (SessionRef & { time: number })[] = [];
  const live: SessionRef[] = [];
  for (const session of all) {
    const header = await headerOf(session);
    if (header?.project !== project) continue;
    ours.push({ ...session, time: header.time });
    if (await isLive(session.folder)) live.push(session);
  }
  const [latest] = ours.sort((a, b) => b.time - a.time);
  return theOne(live, 'are live in this project') ?? latest ?? notFound(`No session has been started in ${project}.`);
}

function theOne(sessions: SessionRef[], predicate: string): SessionRef | undefined {
  if (sessions.length <= 1) return sessions[0];
  const ids = sessions.map(({ id }) => id).join(', ');
  throw new MycoError('UsageInvalid', `Several sessions ${predicate}: ${ids}.`, {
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

/** One session that cannot be read must not hide the others. Asking for it by id says what is wrong. */
async function headerOf({ folder }: SessionRef): Promise<RecordOf<'session'> | undefined> {
  const records = replay(folder);
  const first = await records.next().catch(() => undefined);
  await records.return(undefined);
  return first && !first.done && first.value.type === 'session' ? first.value : undefined;
}
