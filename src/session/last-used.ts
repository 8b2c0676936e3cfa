/* Orders a project's sessions by when they were last used, which need not be the order in which they began. */
import { statSync } from 'node:fs';
import { locate } from '../config/locations.ts';
import { orElse } from '../core/errors.ts';
import { readEnding, readHeader } from '../rollout/header-and-ending.ts';
import { rolloutFile } from '../rollout/replay.ts';
import { sessionRef } from '../rollout/session-folder.ts';
import type { Surroundings } from './options.ts';
import { listSummaries, type SessionSummary } from './store.ts';

export interface UsedSession extends SessionSummary {
  /** Milliseconds since the epoch. */
  usedAt: number;
  /** Whether it began as a chat, and not with `-p`. */
  isChat: boolean;
}

/** This project's sessions, the one last used first. */
export async function sessionsByLastUse({
  cwd = process.cwd(),
  env = process.env,
}: Surroundings): Promise<UsedSession[]> {
  const { home, project } = locate(cwd, env);
  const sessions = (await listSummaries(home, project)).map((summary) => {
    const { folder } = sessionRef(home, summary.id);
    const usedAt = readEnding(folder)?.time ?? orElse(summary.startedAt, () => statSync(rolloutFile(folder)).mtimeMs);
    // Only a chat begins before it has a title.
    return { ...summary, usedAt, isChat: readHeader(folder)?.title === '' };
  });
  return sessions.sort((a, b) => b.usedAt - a.usedAt);
}
