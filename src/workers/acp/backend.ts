import { isHostLoss } from '../../hosts/host-loss.ts';
import { ACP, type PreparedWorker, type WorkerAgent, type WorkerBackend } from '../worker.ts';
import type { AcpDeps } from './context.ts';

/** Runs an external agent, such as Claude Code or Codex, over the Agent Client Protocol. */
export class AcpBackend implements WorkerBackend {
  readonly kind = ACP;

  constructor(
    private readonly deps: AcpDeps,
    /**
     * The built-in backend's `describe`. An external agent needs the same fields, since a retry or a resume may move it to
     * myco's loop.
     */
    readonly describe: WorkerBackend['describe'],
  ) {}

  async prepare(agent: WorkerAgent): Promise<PreparedWorker> {
    // Loaded late, since the ACP and MCP SDKs are slow to load, and most sessions need neither.
    const { startAcpWorker } = await import('./worker.ts');
    return { thread: 0, start: (spec, port) => startAcpWorker(agent, spec, port, this.deps) };
  }

  isFreeRestart(cause: unknown): boolean {
    return isHostLoss(cause);
  }
}
