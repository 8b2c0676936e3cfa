import { failure } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { OpenTask, Rejection } from '../task.ts';

const ADVICE = {
  nested: 'Leave submodules as they were. Of a repository that you made, remove the `.git` and add the files.',
  documents: 'Put the work in another file, or report that the task cannot be done.',
  otherBranch: 'Only what is checked out in your folder is merged. Bring the work back there, or delete it.',
};

/** Stages the work, and rejects any that a merge would leave behind, to be deleted with the worktree. */
export async function checkUnmergeableWork({ checkout }: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  const nested = await checkout.stage();
  if (nested.length > 0) return stranded(`in ${someOf(nested)}, a git repository of its own`, ADVICE.nested);

  const documents = await checkout.keepEditedDocuments();
  if (checkout.differsFromBase) return undefined;
  if (documents.length > 0)
    return stranded(`in ${someOf(documents)}, which the user has not committed`, ADVICE.documents);
  const isElsewhere = await checkout.hasOtherCommits();
  return isElsewhere ? stranded('on another branch or in a stash', ADVICE.otherBranch) : undefined;
}

function stranded(where: string, advice: string): Rejection {
  return { error: failure('WorkStranded', `The work is ${where}, so it cannot be merged.`), advice };
}
