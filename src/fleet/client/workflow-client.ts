import { WorkflowNotFoundError, WorkflowUpdateFailedError, type WorkflowHandle } from '@temporalio/client';
import * as z from 'zod';
import { fallBackTo, MycoError } from '../../core/errors.ts';
import { withSubplanFiles, type Progress } from '../../orchestrator/plan-state.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import { MESSAGES, WORKFLOW, workflowIdOf } from '../names.ts';
import { memoSchema, runOutcomeSchema } from '../protocol.ts';
import type {
  FleetSettings,
  NewCommand,
  PackedGraph,
  PlanChange,
  RoomWait,
  RunInput,
  RunOutcome,
} from '../protocol.ts';
import { causeText, hasWorkers, unansweredError, withDeadline, type Temporal } from '../temporal.ts';
import { pack } from '../workflow/graph.ts';

/** The limit on a packed task graph. Temporal refuses a payload of 2 MB, and the graph needs room to grow as its tasks end. */
const LARGEST_GRAPH_BYTES = 1_500_000;
/** The time that a fleet worker has for one scheduling step of the plan's workflow. Temporal then gives the step to another worker. */
const WORKFLOW_TASK_MS = 20_000;

export type RunStatus = { cancelled: string[]; roomWait?: RoomWait | null } & (
  | { isRunning: true; /** Why each activity that is being retried has failed. */ retryReasons: string[] }
  /** `outcome` is undefined if Temporal has lost the workflow, or someone terminated it there. */
  | { isRunning: false; outcome: RunOutcome | undefined; closedAt: number | undefined }
);

/** The user's client for the Temporal workflow of one run. */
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

  /** The workflow's status. Asks only the Temporal server, and so works when no fleet worker is running. */
  status(): Promise<RunStatus> {
    return this.#call(async () => {
      const isLost = (error: unknown): boolean => error instanceof WorkflowNotFoundError;
      const seen = await this.#handle.describe().catch(fallBackTo(undefined, isLost));
      const { cancelled, roomWait } = memoSchema.parse(seen?.memo ?? {});
      const status = seen?.status.name;
      if (status === 'RUNNING' || status === 'CONTINUED_AS_NEW') {
        const failures = seen?.raw.pendingActivities?.map(({ lastFailure }) => lastFailure) ?? [];
        const retryReasons = failures.flatMap((failure) => (failure?.applicationFailureInfo && failure.message) || []);
        return { isRunning: true, cancelled, roomWait, retryReasons };
      }
      const outcome = status === 'COMPLETED' ? runOutcomeSchema.parse(await this.#handle.result()) : undefined;
      return { isRunning: false, cancelled, outcome, closedAt: seen?.closeTime?.getTime() };
    });
  }

  /** The warning to show if no fleet worker is polling the task queue. */
  async noWorkersWarning(): Promise<string | undefined> {
    const { address, taskQueue } = this.temporal.target;
    if (await hasWorkers(this.temporal)) return undefined;
    return `No worker is taking tasks from the queue "${taskQueue}" at ${address}. The run waits until you start one, with \`myco worker\`.`;
  }

  async sendCommand(command: NewCommand): Promise<void> {
    await this.#update(MESSAGES.sendCommand, command);
  }

  async cancelTask(id: string): Promise<void> {
    await this.#update(MESSAGES.cancelTask, id);
  }

  /** Keeps the workflow from starting tasks until `revise`. Resolves with the tasks that have begun. */
  async hold(): Promise<string[]> {
    return z.array(z.string()).parse(await this.#update(MESSAGES.hold, null));
  }

  async revise(change: PlanChange | undefined): Promise<void> {
    await this.#update(MESSAGES.revise, change ?? null);
  }

  changeSettings(settings: FleetSettings): Promise<void> {
    return this.#call(() => this.#handle.signal(MESSAGES.changeSettings, settings));
  }

  async cancel(): Promise<void> {
    await this.#call(() => this.#handle.cancel());
  }

  close(): Promise<void> {
    return this.temporal.client.connection.close();
  }

  /** Sends a Temporal update. Only a fleet worker can answer an update, so this fails early if none is running. */
  async #update(name: string, value: unknown): Promise<unknown> {
    const warning = await this.noWorkersWarning();
    if (warning) throw new MycoError('FleetUnavailable', warning, { hint: 'Then try again.' });
    return this.#call(() => this.#handle.executeUpdate<unknown, [unknown]>(name, { args: [value] }));
  }

  #call<T>(call: () => Promise<T>): Promise<T> {
    return withDeadline(this.temporal, call).catch((error: unknown) => {
      if (error instanceof WorkflowUpdateFailedError)
        throw new MycoError('UsageInvalid', `${causeText(error)}.`, { hint: '`myco tree` shows how it stands.' });
      throw unansweredError(this.temporal, error);
    });
  }
}

/** Packs a plan's task graph for the workflow. Throws if the result is larger than Temporal accepts. */
export function packGraph({ tasks }: ResolvedPlan, progress: Progress): PackedGraph {
  const graph = pack(tasks.map(withSubplanFiles), progress);
  if (Buffer.byteLength(JSON.stringify(graph)) <= LARGEST_GRAPH_BYTES) return graph;
  const hint = 'Run it in parts with `--only`, or name folders in place of long lists of `files`.';
  const message = 'The ids, order and files of its tasks come to over 1.5 MB, which is more than a workflow can take.';
  throw new MycoError('PlanInvalid', message, { hint });
}
