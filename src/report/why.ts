import { existsSync } from 'node:fs';
import { locate } from '../config/locations.ts';
import { childOf, isValidName, ROOT } from '../core/address.ts';
import { rolloutFile } from '../rollout/replay.ts';
import { sessionRef } from '../rollout/session-folder.ts';
import type { Surroundings } from '../session/options.ts';
import { blame, type BlamedCommit } from './blame.ts';
import { isCheckpoint, markOver } from './marks.ts';
import { storyOf, type Story } from './story.ts';

export interface LineQuery extends Surroundings {
  /** Absolute, or from `cwd`. */
  file: string;
  /** From 1, as the file is in the working tree. */
  line: number;
}

/** `commit` last changed the line, and `mark` is the commit with the trailers: the same one, or a merge above it. */
type Marked = { commit: BlamedCommit; mark: string; session: string; task: string };

export type Provenance = { file: string; line: number; text: string } & (
  | { origin: 'uncommitted' }
  /** No task is marked as having brought the commit in. `unmerged` is a worker's work that was taken by hand. */
  | { origin: 'other' | 'unmerged'; commit: BlamedCommit }
  /** The trailers name a task of which this machine has no record. */
  | ({ origin: 'unrecorded' } & Marked)
  | ({ origin: 'task' } & Marked & Story)
);

export async function explainLine({
  cwd = process.cwd(),
  env = process.env,
  file,
  line,
}: LineQuery): Promise<Provenance> {
  const { text, origin } = await blame(cwd, file, line, env);
  const asked = { file, line, text };
  if (!origin) return { ...asked, origin: 'uncommitted' };

  const { commit, path, git } = origin;
  const mark = await markOver(git, commit.id);
  if (!mark) return { ...asked, origin: (await isCheckpoint(git, commit.id)) ? 'unmerged' : 'other', commit };

  const { session, task } = mark;
  const marked = { commit, mark: mark.commit, session, task };
  const { folder } = sessionRef(locate(cwd, env).home, session);
  // Anyone can write a trailer, and it must not lead out of the folder of sessions.
  const isHere = isValidName(session) && existsSync(rolloutFile(folder));
  const story = isHere ? await storyOf(folder, childOf(ROOT, task), { path, text }) : undefined;
  return story ? { ...asked, origin: 'task', ...marked, ...story } : { ...asked, origin: 'unrecorded', ...marked };
}
