import { isHostLoss } from '../../hosts/host-loss.ts';
import { ACP, type PreparedWorker, type WorkerAgent, type WorkerBackend } from '../worker.ts';
import type { AcpDeps } from './context.ts';

/** Runs an external agent, such as Claude Code or Codex, over the Agent Client Protocol. */
export class AcpBackend implements WorkerBackend {
  readonly kind = ACP;

  constructor(
    private readonly deps: AcpDeps,
    /** An agent is recorded as myco's own loop would have it, since a retry or a resume can pass it to that kind of worker. */
    readonly describe: WorkerBackend['describe'],
  ) {}

  async prepare(agent: WorkerAgent): Promise<PreparedWorker> {
    // Loaded late, since the SDKs of two protocols are slow to load, and most sessions need neither.
    const { startAcpWorker } = await import('./worker.ts');
    return { thread: 0, start: (spec, port) => startAcpWorker(agent, spec, port, this.deps) };
  }

  isFreeRestart(cause: unknown): boolean {
    return isHostLoss(cause);
  }
}
