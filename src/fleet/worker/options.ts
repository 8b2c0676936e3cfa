import type { SessionOptions } from '../../session/options.ts';
import type { TemporalTarget } from '../temporal.ts';

export type WorkerEvent =
  | ({ type: 'ready'; name: string; jobs: number } & TemporalTarget)
  | { type: 'task'; session: string; task: string; status: string }
  | { type: 'warning'; message: string };

export interface WorkerOptions extends Pick<
  SessionOptions,
  'cwd' | 'env' | 'jobs' | 'agent' | 'model' | 'effort' | 'sandbox'
> {
  /** The folder from which the files named by a plan's `copy` are taken. */
  copyFrom?: string;
  onEvent: (event: WorkerEvent) => void;
  /** Stops the fleet worker. Each running task then writes a checkpoint, from which another fleet worker continues. */
  signal: AbortSignal;
}
