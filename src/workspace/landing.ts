import { setTimeout as sleep } from 'node:timers/promises';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/prose.ts';
import type { Site } from './checks.ts';
import type { MergeQueue } from './merge-queue.ts';
import type { Head, Repository } from './repository.ts';

/** Each commit that the user makes while their last is being gated takes another. */
const MAX_ROUNDS = 8;
/** How long another git, such as the user's or another session's, is given to let go of the checkout. */
const LOCK_PATIENCE_MS = 500;

export interface Landing {
  repository: Repository;
  queue: MergeQueue;
  /** Where the user was when the run began. */
  start: Head;
  site: Site;
}

/** Fast-forwards the user's branch to the integration branch, or throws `LandingBlocked` and changes nothing of theirs. It is safe to repeat. */
export async function land(landing: Landing, signal: AbortSignal): Promise<void> {
  const { repository, queue, start } = landing;
  if (await repository.contains(start.branch ? `refs/heads/${start.branch}` : 'HEAD', queue.tip)) return;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const [now, operation] = await Promise.all([repository.head(), repository.unfinishedOperation()]);
    if (operation) throw blocked(landing, `a ${operation} is under way`, 'Finish or abort it, then run');
    if (now.branch !== start.branch) {
      const back = `git switch ${start.branch ?? `--detach ${start.commit}`}`;
      throw blocked(landing, `${nameOf(now)} is checked out now, not ${nameOf(start)}`, `Run \`${back}\`, then`);
    }
    if (!(await repository.contains(now.commit, start.commit))) {
      throw blocked(
        landing,
        `${nameOf(now)} was reset or rebased during the run`,
        'If you still want the commits that it began from, run',
      );
    }
    if (!(await repository.contains(queue.tip, now.commit))) await catchUp(landing, now, signal);
    else if (!queue.isProven) await prove(landing, signal);
    else if (await fastForward(landing, now)) return;
  }
  throw blocked(
    landing,
    `${nameOf(start)} keeps getting new commits, or another git holds its lock`,
    'When it is quiet, run',
  );
}

export function nameOf({ branch }: Head): string {
  return branch ?? 'a detached HEAD';
}

/** Merges what the user committed meanwhile into the integration branch, through the gate. */
async function catchUp(landing: Landing, now: Head, signal: AbortSignal): Promise<void> {
  const { repository, queue, site } = landing;
  const merge = await repository.merge(now.commit, queue.tip);
  if ('conflicts' in merge) {
    const reason = `your new commits conflict with it in ${someOf(merge.conflicts)}`;
    throw blocked(landing, reason, 'To resolve that yourself, run');
  }
  const commit = await repository.commit(merge.tree, [now.commit, queue.tip], `Merge branch '${queue.branch}'\n`);
  const error = await queue.prove(commit, site, signal);
  if (error) {
    const reason = `it does not pass together with your new commits. ${error.message.replace(/\.$/, '')}`;
    throw blocked(landing, reason, 'To mend that yourself, run', error.output);
  }
  await queue.advance(commit);
}

/** A crash may have left the branch in the middle of a batch, the rest of which then never merged. */
async function prove(landing: Landing, signal: AbortSignal): Promise<void> {
  const { queue, site } = landing;
  const error = await queue.prove(queue.tip, site, signal);
  if (error) {
    const reason = `it does not pass as a whole. ${error.message.replace(/\.$/, '')}`;
    throw blocked(landing, reason, 'To mend that yourself, run', error.output);
  }
  await queue.advance(queue.tip);
}

/** Resolves with false if someone else was at work in the checkout, so that it is worth looking again. */
async function fastForward(landing: Landing, now: Head): Promise<boolean> {
  const { repository, queue } = landing;
  const [uncommitted, incoming] = await Promise.all([
    repository.git.uncommitted().then((paths) => new Set(paths)),
    repository.git.list(['diff', '--name-only', '--no-renames', '-z', now.commit, queue.tip, '--']),
  ]);
  const overlap = incoming.filter((path) => uncommitted.has(path));
  const isContested = async (): Promise<boolean> => {
    const [{ commit }, lock] = await Promise.all([repository.head(), repository.isLocked()]);
    if (lock) await sleep(LOCK_PATIENCE_MS);
    return lock || commit !== now.commit;
  };
  if (overlap.length > 0 && !(await stageIfLanded(landing, overlap))) {
    if (await isContested()) return false;
    throw blocked(
      landing,
      `it overlaps your uncommitted changes to ${someOf(overlap)}`,
      'Commit or stash them, then run',
    );
  }
  // By default git overwrites ignored files, and it can be set to stash and reapply the user's changes.
  const merge = ['merge', '--ff-only', '--quiet', '--no-overwrite-ignore', '--no-autostash', '--no-squash', queue.tip];
  const { ok, output } = await repository.git.attempt(merge);
  if (ok) return true;
  if (/\.lock\b/.test(output)) return sleep(LOCK_PATIENCE_MS, false);
  if (await isContested()) return false;
  throw blocked(landing, 'git refused to fast-forward', 'Mend what git reports, then run', output);
}

/** A fast-forward that is killed leaves some files as they were to become. Once those are staged, git can finish it. */
async function stageIfLanded({ repository: { git }, queue }: Landing, paths: string[]): Promise<boolean> {
  for (const path of paths) {
    const [here, wanted] = await Promise.all([
      git.query(['hash-object', '--', path]),
      git.query(['rev-parse', '--verify', '--quiet', `${queue.tip}:${path}`]),
    ]);
    if (here !== wanted) return false;
  }
  return (await git.attempt(['update-index', '--add', '--remove', '-z', '--stdin'], { stdin: paths.join('\0') })).ok;
}

function blocked({ queue }: Landing, reason: string, remedy: string, output?: string): MycoError {
  const hint = `${remedy} \`git merge ${queue.branch}\`.`;
  return new MycoError('LandingBlocked', `The work has not landed, because ${reason}.`, { hint, output });
}
