/* Lands a run: brings its merged work onto the user's branch. */
import { setTimeout as sleep } from 'node:timers/promises';
import { MycoError, type ErrorInfo } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { SESSION_TRAILER, TASK_TRAILER } from '../commit-messages.ts';
import type { MergeQueue } from './merge-queue.ts';
import type { Head, Repository } from '../../git/repository.ts';
import { commitsIn, rebase } from '../../git/rewrite.ts';

/** Limits the rounds of landing. Each commit that the user makes while the gates run costs another round. */
const MAX_ROUNDS = 8;
/** How long to wait for another git process, such as the user's, to release its lock on the checkout. */
const LOCK_WAIT_MS = 500;

const TASK_TRAILERS = new RegExp(`^${TASK_TRAILER}: .*\\n${SESSION_TRAILER}: .*`, 'm');

export interface Landing {
  repository: Repository;
  queue: MergeQueue;
  /** The user's branch and commit when the run began. */
  start: Head;
  /** Runs `setup` and the gates on a commit in a fresh checkout, and resolves with the failure if there is one. */
  verify: (commit: string) => Promise<ErrorInfo | undefined>;
  /** Whether the tip must have passed in a fresh checkout. True when landing in the user's checkout. */
  needsFreshPass: boolean;
}

/** Fast-forwards the user's branch to the integration branch, or throws `LandingBlocked` with the checkout unchanged. Safe to repeat. */
export async function land(landing: Landing, signal: AbortSignal): Promise<void> {
  const { repository, queue, start } = landing;
  if (await repository.contains(start.branch ? `refs/heads/${start.branch}` : 'HEAD', queue.tip)) return;
  const refusal = queue.facts?.hasForeignCommits && (await queue.adoptForeignCommits(signal));
  if (refusal) {
    const reason = 'your commit-msg hook refuses one of its messages';
    throw blocked(landing, reason, 'To take it all the same, run', refusal.output);
  }
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const [now, operation] = await Promise.all([repository.head(), repository.unfinishedOperation()]);
    if (operation) throw blocked(landing, `a ${operation} is under way`, 'Finish or abort it, then run');
    if (now.branch !== start.branch) {
      const back = `git switch ${start.branch ?? `--detach ${start.commit}`}`;
      const reason = `${describeHead(now)} is checked out now, not ${describeHead(start)}`;
      throw blocked(landing, reason, `Run \`${back}\`, then`);
    }
    const { unproven, freshTip, userCommit } = queue.facts ?? {};
    const isRewritten = !(await repository.contains(now.commit, userCommit ?? start.commit));
    if (isRewritten && (await wasRebasedByHand(landing, now))) return;
    if (isRewritten) await rebaseOntoRewrite(landing, now);
    else if (!(await repository.contains(queue.tip, now.commit))) await mergeUserCommits(landing, now, signal);
    else if (unproven || (landing.needsFreshPass && freshTip !== queue.tip)) await verifyTip(landing);
    else if (await fastForward(landing, now)) return;
  }
  const reason = `${describeHead(start)} keeps getting new commits, or another git holds its lock`;
  throw blocked(landing, reason, 'When it is quiet, run');
}

export function describeHead({ branch }: Head): string {
  return branch ?? 'a detached HEAD';
}

/** Merges the user's new commits into the integration branch, if the gates pass on the result. */
async function mergeUserCommits(landing: Landing, now: Head, signal: AbortSignal): Promise<void> {
  const { repository, queue } = landing;
  const merge = await repository.merge(now.commit, queue.tip);
  if ('conflicts' in merge) {
    const reason = `your new commits conflict with it in ${someOf(merge.conflicts)}`;
    throw blocked(landing, reason, 'To resolve that yourself, run');
  }
  const merged = await queue.commitMerge(merge.tree, [now.commit, queue.tip], `Merge branch '${queue.branch}'`, signal);
  if ('error' in merged) {
    const reason = 'your commit-msg hook refuses the message of its merge with your new commits';
    throw blocked(landing, reason, 'To word that yourself, run', merged.error.output);
  }
  await throwIfFails(landing, merged.commit, 'together with your new commits');
  await queue.advance(merged.commit, { fresh: true, merges: now.commit });
}

/** Whether the user's rewritten history already has every task commit, recognised by the trailers, which a rebase keeps. */
async function wasRebasedByHand({ repository, queue, start }: Landing, now: Head): Promise<boolean> {
  const trailersIn = async (tip: string): Promise<string[]> =>
    (await commitsIn(repository, [`${start.commit}..${tip}`])).flatMap(
      ({ message }) => TASK_TRAILERS.exec(message)?.[0] ?? [],
    );
  const [ours, theirs] = await Promise.all([trailersIn(queue.tip), trailersIn(now.commit)]);
  return ours.length > 0 && ours.every((trailers) => theirs.includes(trailers));
}

/** Moves the tasks' commits onto history that the user has rebased, amended or reset. A merge would bring the old commits back. */
async function rebaseOntoRewrite({ repository, queue, start }: Landing, now: Head): Promise<void> {
  const from = queue.facts?.work.base ?? start.commit;
  const tip = queue.facts?.work.tip ?? queue.tip;
  const rebased = await rebase(repository, { from, onto: now.commit, tip });
  if ('conflicts' in rebased) {
    const message = `The work has not landed, because ${describeHead(now)} was rewritten, and now conflicts with it in ${someOf(rebased.conflicts)}.`;
    const moved = `git rebase --rebase-merges --onto ${now.commit.slice(0, 12)} ${from.slice(0, 12)} ${tip.slice(0, 12)}`;
    const hint = `To resolve that yourself, run \`${moved}\`, and merge the result. The work is on ${queue.branch}.`;
    throw new MycoError('LandingBlocked', message, { hint });
  }
  await queue.advance(rebased.tip, { rebasedOnto: now.commit, renamed: rebased.renamed, unproven: true });
}

/** Verifies a tip that has not passed in a fresh checkout, such as one that was rebased or that a crash left in the middle of a batch. */
async function verifyTip(landing: Landing): Promise<void> {
  const { queue } = landing;
  await throwIfFails(landing, queue.tip, 'as a whole');
  await queue.advance(queue.tip, { fresh: true });
}

async function throwIfFails(landing: Landing, commit: string, how: string): Promise<void> {
  const error = await landing.verify(commit);
  if (!error) return;
  const reason = `it does not pass ${how}. ${error.message.replace(/\.$/, '')}`;
  throw blocked(landing, reason, 'To fix that yourself, run', error.output);
}

/** Fast-forwards the user's branch. Resolves with false if another git process was using the checkout, so the caller should try again. */
async function fastForward(landing: Landing, now: Head): Promise<boolean> {
  const { repository, queue } = landing;
  const [uncommitted, incoming] = await Promise.all([
    repository.git.uncommitted().then((paths) => new Set(paths)),
    repository.git.list(['diff', '--name-only', '--no-renames', '-z', now.commit, queue.tip, '--']),
  ]);
  const overlap = incoming.filter((path) => uncommitted.has(path));
  const isContested = async (): Promise<boolean> => {
    const [{ commit }, lock] = await Promise.all([repository.head(), repository.isLocked()]);
    if (lock) await sleep(LOCK_WAIT_MS);
    return lock || commit !== now.commit;
  };
  if (overlap.length > 0 && !(await stageIfLanded(landing, overlap))) {
    if (await isContested()) return false;
    const reason = `it overlaps your uncommitted changes to ${someOf(overlap)}`;
    throw blocked(landing, reason, 'Commit or stash them, then run');
  }
  // By default git overwrites ignored files, and it can be set to stash and reapply the user's changes.
  const merge = ['merge', '--ff-only', '--quiet', '--no-overwrite-ignore', '--no-autostash', '--no-squash', queue.tip];
  const { ok, output } = await repository.git.attempt(merge);
  if (ok) return true;
  if (/\.lock\b/.test(output)) return sleep(LOCK_WAIT_MS, false);
  if (await isContested()) return false;
  throw blocked(landing, 'git refused to fast-forward', 'Fix what git reports, then run', output);
}

/** Stages `paths` if each already has its landed content, as after a fast-forward that was killed, so that git can finish it. */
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
