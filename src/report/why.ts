import { existsSync } from 'node:fs';
import { locate } from '../config/locations.ts';
import { childOf, isValidName, ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { rolloutFile } from '../rollout/replay.ts';
import { sessionRef } from '../rollout/session-folder.ts';
import { blame, type BlamedCommit } from './blame.ts';
import { isCheckpoint, findTaskCommit } from './task-commits.ts';
import { traceLine, type LineOrigin } from './line-origin.ts';

export interface LineQuery {
  /** Absolute, or from the working folder. */
  file: string;
  /** Counted from 1, in the working tree's version of the file. */
  line: number;
}

/** `commit` last changed the line, and `mark` is the task commit: the same commit, or a merge above it. */
type TaskCommitInfo = { commit: BlamedCommit; mark: string; session: string; task: string };

export type Provenance = { file: string; line: number; text: string } & (
  | { origin: 'uncommitted' }
  /** No task commit brought the commit in. `unmerged` is a worker's work that the user merged by hand. */
  | { origin: 'other' | 'unmerged'; commit: BlamedCommit }
  /** The trailers name a task of which this machine has no record. */
  | ({ origin: 'unrecorded' } & TaskCommitInfo)
  | ({ origin: 'task' } & TaskCommitInfo & LineOrigin)
);

export function explainLine(query: LineQuery): Promise<Provenance> {
  return findProvenance(query).catch((error: unknown) => {
    if (!(error instanceof MycoError) || error.code !== 'GitFailed') throw error;
    // The hint of `GitFailed` does not say how to go on.
    throw MycoError.fromJSON({ ...error.toJSON(), hint: 'Fix what git reports, then ask again.' });
  });
}

async function findProvenance({ file, line }: LineQuery): Promise<Provenance> {
  const { text, origin } = await blame(file, line);
  const asked = { file, line, text };
  if (!origin) return { ...asked, origin: 'uncommitted' };

  const { commit, path, git } = origin;
  const taskCommit = await findTaskCommit(git, commit.id);
  if (!taskCommit) return { ...asked, origin: (await isCheckpoint(git, commit.id)) ? 'unmerged' : 'other', commit };

  const { session, task } = taskCommit;
  const info = { commit, mark: taskCommit.commit, session, task };
  const { folder } = sessionRef(locate(process.cwd(), process.env).home, session);
  // The session id comes from a trailer, which anyone can write, so refuse an id such as `../x` that leads out of the sessions folder.
  const isHere = isValidName(session) && existsSync(rolloutFile(folder));
  const traced = isHere ? await traceLine(folder, childOf(ROOT, task), { path, text }) : undefined;
  return traced ? { ...asked, origin: 'task', ...info, ...traced } : { ...asked, origin: 'unrecorded', ...info };
}
