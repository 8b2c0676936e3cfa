import { withHeldWork, type MergeResult, type Queue, type Submission } from '../../workspace/merge/merge-queue.ts';
import type { TaskRef } from '../../workspace/workspace.ts';
import type { PlanRepo } from '../../workspace/worktree/worktree.ts';
import type { SubmittedWork } from '../git/journal-entries.ts';

/** What the merge queue has said of work that it turned away. */
export interface Refusal {
  head: string;
  admission: MergeResult;
}

/** Where a task is to start. `held` is the red work that it follows. */
export interface Footing {
  tip: string;
  held: string[];
}

/**
 * Stands in for the merge queue, which is on another machine. To submit is to stop the session. If the work is turned away, a later
 * session submits it again, and has its answer at once.
 */
export class Hatch implements Queue {
  readonly tip: string;
  /** Set once the work is to go to the merge queue. */
  handover: SubmittedWork | undefined;

  constructor(
    private readonly project: PlanRepo,
    private readonly footing: Footing,
    private refusal: Refusal | undefined,
    private readonly stopSession: () => void,
  ) {
    this.tip = footing.tip;
  }

  baseFor(job: TaskRef): Promise<string> {
    return withHeldWork(this.project.repository, this.tip, this.footing.held, job);
  }

  hasJudged(head: string): boolean {
    return this.refusal?.head === head;
  }

  async submit({ job, head, message, isHermetic, signal }: Submission): Promise<MergeResult> {
    const { refusal } = this;
    this.refusal = undefined;
    if (refusal?.head === head) return refusal.admission;
    const { state } = this.project.rollout;
    const { started, submission } = state.task(job.address);
    const about = {
      summary: submission?.summary ?? '',
      marks: [...state.taskCommits],
      isEmpty: head === started?.base,
    };
    const handover = { head, message, ...about, isHermetic: await isHermetic([]) };
    // Once it has merged, a message that came just now would never be read.
    if (!state.agent(job.address).unread.some(({ kind }) => kind === 'message')) this.handover = handover;
    this.stopSession();
    throw signal.reason;
  }

  /** No merge is ever on this session's record. */
  async restore(): Promise<void> {}
}
