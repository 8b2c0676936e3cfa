/* Brings a run's merged work onto the branch of its pull request, as a landing brings it onto the user's branch. */
import { MycoError } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import type { RemoteBranch } from '../../git/remote-branch.ts';
import type { Landing } from './landing.ts';

/** Limits the rounds of pushing. Each push by someone else while the gates run costs another round. */
const MOST_ROUNDS = 8;

export interface Push {
  branch: RemoteBranch;
  /** Resolves with the tree of `commit` with the plan's boxes ticked. */
  tick: (commit: string) => Promise<string>;
  /** Pushes the commit, and throws if it is refused. */
  send: (commit: string) => Promise<void>;
}

type Pushing = Push & Pick<Landing, 'repository' | 'queue' | 'verify'>;

/** Fast-forwards the remote's branch to the integration branch, with whatever others have pushed merged in. Safe to repeat. */
export async function push(pushing: Pushing, signal: AbortSignal): Promise<void> {
  const { repository, queue, branch } = pushing;
  const refusal = queue.facts?.hasForeignCommits && (await queue.adoptForeignCommits(signal));
  if (refusal) throw unpushed(pushing, 'your commit-msg hook refuses one of its messages', refusal.output);

  let theirs = await branch.fetch(signal);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    if (theirs && (await repository.contains(theirs, queue.tip))) return;
    if (theirs && !(await repository.contains(queue.tip, theirs))) await mergeTheirs(pushing, theirs, signal);
    else if (queue.facts?.unproven || queue.facts?.freshTip !== queue.tip) await advanceIfPasses(pushing, queue.tip);
    await commitTicks(pushing, signal);
    try {
      return await pushing.send(queue.tip);
    } catch (error) {
      // If the branch has not moved meanwhile, the push failed for a reason that another round would meet too.
      const now = await branch.fetch(signal);
      if (now === theirs) throw error;
      theirs = now;
    }
  }
  throw unpushed(pushing, `${branch.label} keeps getting new commits`);
}

async function mergeTheirs(pushing: Pushing, theirs: string, signal: AbortSignal): Promise<void> {
  const { repository, queue, branch } = pushing;
  const merge = await repository.merge(theirs, queue.tip);
  if ('conflicts' in merge)
    throw unpushed(pushing, `new commits on ${branch.label} conflict with it in ${someOf(merge.conflicts)}`);
  const merged = await queue.commitMerge(merge.tree, [theirs, queue.tip], `Merge branch '${branch.name}'`, signal);
  if ('error' in merged)
    throw unpushed(pushing, 'your commit-msg hook refuses the message of a merge', merged.error.output);
  await advanceIfPasses(pushing, merged.commit, theirs);
}

async function advanceIfPasses(pushing: Pushing, commit: string, merges?: string): Promise<void> {
  const error = await pushing.verify(commit);
  if (!error) return pushing.queue.advance(commit, { fresh: true, merges });
  const how = merges ? `together with the new commits on ${pushing.branch.label}` : 'as a whole';
  throw unpushed(pushing, `it does not pass ${how}. ${error.message.replace(/\.$/, '')}`, error.output);
}

/** Adds a commit that ticks the plan's boxes. No gate runs on it, just as none runs after a landing ticks them in the user's file. */
async function commitTicks({ repository, queue, tick }: Pushing, signal: AbortSignal): Promise<void> {
  const tree = await tick(queue.tip);
  if (tree === (await repository.treeOf(queue.tip))) return;
  const made = await queue.commitMerge(tree, [queue.tip], 'Tick the tasks that are done', signal);
  if ('commit' in made) return queue.advance(made.commit, { fresh: true });
  throw new MycoError('LandingBlocked', 'Your commit-msg hook refuses the commit that ticks the boxes.', {
    hint: 'Fix what it reports.',
    output: made.error.output,
  });
}

function unpushed({ queue, branch }: Pushing, reason: string, output?: string): MycoError {
  const hint = `To put that right yourself, merge ${queue.branch} into ${branch.label}, and push the result.`;
  return new MycoError('LandingBlocked', `The work has not been pushed, because ${reason}.`, { hint, output });
}
