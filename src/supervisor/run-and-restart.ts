import { HOST_TOOLS } from '../context/roles.ts';
import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { failure, messageOf, MycoError } from '../core/errors.ts';
import type { ReplyDraft } from '../core/messages.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import { Supervision } from '../core/supervision.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { RecordOf, TranscriptEntry } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { resolveWorkFolder } from '../tool-runtime/caller.ts';
import type { Hooks } from '../tool-runtime/hooks.ts';
import { revocable } from '../workers/revocable-port.ts';
import type { RunningWorker, WorkerBackend, WorkerPort, WorkerSpec } from '../workers/worker.ts';
import { recordRestart, recordStart, recordState } from './agent-records.ts';
import type { Approvals } from './approvals.ts';
import { writable, type LiveAgent } from './registry.ts';
import type { Waits } from './waits.ts';

/** A worker's restart policy. `periodMs` is longer than three stalls of a shard, so an agent that crashes slowly still runs out of restarts. */
const RESTARTS = { intensity: 3, periodMs: 600_000, backoffMs: 100 };

/** A streamed part of a reply: `text` and `reasoning` hold only what is new since the last delta with this `id`. Secrets are not redacted. */
export type DraftDelta = ReplyDraft & { agent: Address };

export interface WorkerRunnerDeps {
  rollout: Rollout;
  mailboxes: Mailboxes;
  approvals: Approvals;
  hooks: Pick<Hooks, 'mayRunAfterReply' | 'agentEnds'>;
  limits: { turns: number };
  /** Logs a crash or a bug with its stack. */
  onFault: (error: unknown) => void;
}

/** The part of the supervisor that a worker's port calls. */
interface Scheduler {
  waits: Waits;
  takeSlot(agent: LiveAgent, signal?: AbortSignal): Promise<void>;
  slots: { release(agent: Address): void };
}

/** Starts an agent's worker of whatever kind, gives it its port, and restarts it when it crashes. */
export class WorkerRunner {
  readonly #backends = new Map<string | undefined, WorkerBackend>();
  readonly #running = new Set<LiveAgent>();
  readonly #draftWatchers = new Set<{ listener: (delta: DraftDelta) => void; only: Address | undefined }>();

  constructor(
    private readonly scheduler: Scheduler,
    private readonly deps: WorkerRunnerDeps,
  ) {}

  addBackend(backend: WorkerBackend): void {
    this.#backends.set(backend.kind, backend);
  }

  backendOf({ address, workerKind }: LiveAgent): WorkerBackend {
    const backend = this.#backends.get(workerKind);
    if (backend) return backend;
    throw new MycoError('Internal', `${address} has no worker to run.`);
  }

  /** Runs the agent's worker to its outcome, restarting it after a crash. Restarts are counted for each agent, so it fails alone. */
  async run(agent: LiveAgent, signal: AbortSignal): Promise<Outcome> {
    const { rollout, onFault } = this.deps;
    try {
      const backend = this.backendOf(agent);
      return await new Supervision(RESTARTS).start(
        {
          restart: 'transient',
          run: (_incarnation, stop) => this.#runOnce(agent, backend, stop),
          isFreeRestart: (cause) => backend.isFreeRestart?.(cause) ?? false,
          onRestart(incarnation, cause) {
            onFault(cause);
            recordRestart(rollout, agent.address, incarnation, messageOf(cause));
          },
        },
        signal,
      );
    } catch (error) {
      if (!signal.aborted) onFault(error);
      return endedBy(failure('AgentCrashed', `${agent.address} kept crashing: ${messageOf(error)}`));
    }
  }

  async compact(agent: LiveAgent, focus: string | undefined, signal: AbortSignal): Promise<void> {
    const spec = this.#buildSpec(agent, await this.deps.rollout.transcriptOf(agent.address));
    const worker = this.backendOf(agent).compact?.(agent, spec, this.#createPort(agent), focus);
    if (worker)
      await this.#awaitOutcome(agent, worker, signal).catch((error: unknown) => Promise.reject(signal.reason ?? error));
  }

  /** Streams the replies of one agent, or of all, until the returned function is called. An agent that no one watches sends nothing. */
  watchDrafts(listener: (delta: DraftDelta) => void, only?: Address): () => void {
    const watcher = { listener, only };
    const refresh = (): void =>
      this.#running.forEach((agent) => agent.runningWorker?.setStreaming(this.#isWatched(agent)));
    this.#draftWatchers.add(watcher);
    refresh();
    return () => {
      this.#draftWatchers.delete(watcher);
      refresh();
    };
  }

  #isWatched({ address }: LiveAgent): boolean {
    return [...this.#draftWatchers].some(({ only = address }) => only === address);
  }

  async #runOnce(agent: LiveAgent, backend: WorkerBackend, signal: AbortSignal): Promise<Outcome> {
    const { rollout } = this.deps;
    const { address } = agent;
    const history = await rollout.transcriptOf(address);
    const prepared = await backend.prepare(agent);
    // Nothing may be awaited between reading the agent's state and being able to send events to its worker.
    const spec = this.#buildSpec(agent, history);
    const { port, revoke } = revocable(this.#createPort(agent));
    const worker = prepared.start(spec, port);
    // The interrupt may have been sent to an earlier worker, which was dead or blocked by then.
    if (rollout.state.agent(address).unread.some((mail) => mail.interrupt)) worker.send({ type: 'interrupt' });
    const { folder, host } = spec.workFolder;
    recordStart(rollout, { agent: address, thread: prepared.thread, folder, host });
    return this.#awaitOutcome(agent, worker, signal).finally(revoke);
  }

  async #awaitOutcome<Result>(agent: LiveAgent, worker: RunningWorker<Result>, signal: AbortSignal): Promise<Result> {
    writable(agent).runningWorker = worker;
    this.#running.add(agent);
    if (this.#isWatched(agent)) worker.setStreaming(true);
    const unhook = onAbort(signal, () => worker.send({ type: 'cancel' }));
    try {
      return await worker.outcome;
    } finally {
      unhook();
      this.#running.delete(agent);
      writable(agent).runningWorker = undefined;
    }
  }

  #buildSpec(agent: LiveAgent, history: RecordOf<TranscriptEntry['type']>[]): WorkerSpec {
    const { address } = agent;
    const { paused, runSince } = this.deps.rollout.state.agent(address);
    const { workFolder, isReadOnly } = resolveWorkFolder(agent);
    const resumesFrom = runSince === undefined ? undefined : history.findLastIndex(({ seq }) => seq < runSince) + 1;
    return { address, history, resumesFrom, workFolder, readOnly: isReadOnly ? HOST_TOOLS : agent.readOnly, paused };
  }

  #createPort(agent: LiveAgent): WorkerPort {
    const { rollout, mailboxes, approvals, hooks, limits, onFault } = this.deps;
    const { address } = agent;
    const { waits } = this.scheduler;
    return {
      async record(entry) {
        // A reply shares the fdatasync of the record that it leads to: a tool's intent, a request for approval, or an end.
        const mayShareSync = entry.type === 'reply' && entry.stop !== 'paused' && !hooks.mayRunAfterReply;
        const recorded = await rollout.append(entry, mayShareSync ? 'written' : 'durable');
        return recorded === entry ? null : recorded;
      },
      setState: async (state) => recordState(rollout, address, state),
      pushDraft: async (delta) => {
        for (const { listener, only = address } of this.#draftWatchers)
          try {
            if (only === address) listener({ agent: address, ...delta });
          } catch (error) {
            onFault(error);
          }
      },
      takeSlot: (_, signal) => this.scheduler.takeSlot(agent, signal),
      giveUpSlot: async () => this.scheduler.slots.release(address),
      async readMail({ finishing, preface }) {
        const isOver = finishing && !mailboxes.hasUnread(address, 'assignment', 'message', 'outcome');
        const prompts = isOver ? [] : await mailboxes.take(address, await preface?.());
        const hasTurnsLeft = rollout.state.agent(address).turns.sinceAssigned < limits.turns;
        return { prompts, hasTurnsLeft, hasWorkUnderWay: !agent.isChatRoot && waits.hasWorkUnderWay(agent) };
      },
      awaitMail: (_, signal) => waits.forMail(agent, signal),
      approve: (request, signal) => approvals.request(address, request, signal),
    };
  }
}
