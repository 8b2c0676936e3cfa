import { WorkflowNotFoundError, WorkflowUpdateFailedError, type WorkflowHandle } from '@temporalio/client';
import { isBug, MycoError } from '../../core/errors.ts';
import { filesOf, type Progress } from '../../orchestrator/schedule.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import { MESSAGES, WORKFLOW, workflowIdOf } from '../names.ts';
import {
  memoSchema,
  runOutcomeSchema,
  type FleetSettings,
  type CommandRef,
  type PackedGraph,
  type RunInput,
  type RunOutcome,
} from '../protocol.ts';
import { detailsOf, hasWorkers, inTime, type Temporal } from '../temporal.ts';
import { pack } from '../workflow/graph.ts';

/** Temporal refuses a payload of 2 MB, and the graph grows as its tasks end. */
const LARGEST_GRAPH_BYTES = 1_500_000;
const WORKFLOW_TASK_MS = 20_000;

export type RunStatus = { cancelled: string[] } & (
  | { isRunning: true; /** Why attempts have failed that are to be made again. */ troubles: string[] }
  /** It has no outcome if Temporal has lost it, or someone has ended it there. */
  | { isRunning: false; outcome: RunOutcome | undefined; closedAt: number | undefined }
);

/** A run's workflow, as the user's machine sees it. */
export class WorkflowClient {
  readonly #handle: WorkflowHandle;

  constructor(
    private readonly temporal: Temporal,
    session: string,
  ) {
    this.#handle = temporal.client.workflow.getHandle(workflowIdOf(session));
  }

  async start(input: RunInput): Promise<void> {
    const { client, target } = this.temporal;
    await this.#call(() =>
      client.workflow.start(WORKFLOW, {
        workflowId: this.#handle.workflowId,
        workflowIdConflictPolicy: 'USE_EXISTING',
        workflowTaskTimeout: WORKFLOW_TASK_MS,
        taskQueue: target.taskQueue,
        args: [input],
      }),
    );
  }

  /** It needs no worker. */
  status(): Promise<RunStatus> {
    return this.#call(async () => {
      const seen = await this.#handle.describe().catch((error: unknown) => {
        if (error instanceof WorkflowNotFoundError) return undefined;
        throw error;
      });
      const { cancelled } = memoSchema.parse(seen?.memo ?? {});
      const status = seen?.status.name;
      if (status === 'RUNNING' || status === 'CONTINUED_AS_NEW') {
        const failures = seen?.raw.pendingActivities?.map(({ lastFailure }) => lastFailure) ?? [];
        return {
          isRunning: true,
          cancelled,
          troubles: failures.flatMap((failure) => (failure?.applicationFailureInfo && failure.message) || []),
        };
      }
      const outcome = status === 'COMPLETED' ? runOutcomeSchema.parse(await this.#handle.result()) : undefined;
      return { isRunning: false, cancelled, outcome, closedAt: seen?.closeTime?.getTime() };
    });
  }

  /** Resolves with what to tell the user, if it has none. */
  async lackOfWorkers(): Promise<string | undefined> {
    const { address, taskQueue } = this.temporal.target;
    if (await hasWorkers(this.temporal)) return undefined;
    return `No worker is taking tasks from the queue "${taskQueue}" at ${address}. The run waits until you start one, with \`myco worker\`.`;
  }

  giveOrder(order: Omit<CommandRef, 'number'>): Promise<void> {
    return this.#update(MESSAGES.giveOrder, order);
  }

  cancelTask(id: string): Promise<void> {
    return this.#update(MESSAGES.cancelTask, id);
  }

  changeTerms(terms: FleetSettings): Promise<void> {
    return this.#call(() => this.#handle.signal(MESSAGES.changeTerms, terms));
  }

  async cancel(): Promise<void> {
    await this.#call(() => this.#handle.cancel());
  }

  close(): Promise<void> {
    return this.temporal.client.connection.close();
  }

  /** Only a worker can answer one. */
  async #update(name: string, value: unknown): Promise<void> {
    const lack = await this.lackOfWorkers();
    if (lack) throw new MycoError('FleetUnavailable', lack, { hint: 'Then try again.' });
    await this.#call(() => this.#handle.executeUpdate(name, { args: [value] }));
  }

  #call<T>(call: () => Promise<T>): Promise<T> {
    return inTime(this.temporal, call).catch((error: unknown) => {
      if (isBug(error)) throw error;
      if (error instanceof WorkflowUpdateFailedError)
        throw new MycoError('UsageInvalid', `${detailsOf(error)}.`, { hint: '`myco tree` shows how it stands.' });
      throw new MycoError(
        'FleetUnavailable',
        `Temporal at ${this.temporal.target.address} has not answered: ${detailsOf(error)}.`,
        {
          hint: 'Check that its server and a worker are running.',
        },
      );
    });
  }
}

/** Throws if it is more than Temporal can take. */
export function graphOf({ tasks }: ResolvedPlan, progress: Progress): PackedGraph {
  const graph = pack(
    tasks.map((task) => ({ ...task, files: filesOf(task) })),
    progress,
  );
  if (Buffer.byteLength(JSON.stringify(graph)) <= LARGEST_GRAPH_BYTES) return graph;
  const hint = 'Run it in parts with `--only`, or name folders in place of long lists of `files`.';
  throw new MycoError(
    'PlanInvalid',
    'The ids, order and files of its tasks come to over 1.5 MB, which is more than a workflow can take.',
    { hint },
  );
}
