import { startAgent } from '../actors/agent.ts';
import { compact } from '../actors/compact.ts';
import { portContract, type AgentPort } from '../actors/port.ts';
import { AgentContext } from '../actors/context.ts';
import { onAbort, sharedController, withController } from '../core/abort.ts';
import { ROOT } from '../core/address.ts';
import { failure, messageOf } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { Call } from '../core/rpc.ts';
import { Supervision } from '../core/supervision.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { LiveAgent } from './registry.ts';
import { ShardDeath, type Shards } from '../workers/builtin/shards.ts';
import type { SpecBuilder } from '../workers/builtin/spec.ts';

/** The period outlasts that many stalls of a shard, so an agent that crashes slowly still runs out of restarts. */
const RESTARTS = { intensity: 3, periodMs: 600_000, backoffMs: 100 };

export interface RestartDeps {
  rollout: Rollout;
  shards: Shards;
  specs: SpecBuilder;
  createPort: (agent: LiveAgent) => AgentPort;
  /** Told when an incarnation is gone. */
  onGone: (agent: LiveAgent) => void;
  /** Told of a crash, so that its stack is not lost. */
  onFault: (error: unknown) => void;
}

/**
 * Runs an agent's machine to its outcome, restarting it from the rollout when it crashes.
 * Each agent has a supervisor of its own, so that one which keeps crashing fails alone, and its parent hears of it.
 */
export async function runSupervised(agent: LiveAgent, deps: RestartDeps, signal: AbortSignal): Promise<Outcome> {
  const { address } = agent;
  try {
    return await new Supervision(RESTARTS).start(
      {
        restart: 'transient',
        run: (_incarnation, stop) => incarnate(agent, deps, stop),
        isBlameless: (cause) => cause instanceof ShardDeath && cause.wasShared,
        onRestart(incarnation, cause) {
          deps.onFault(cause);
          deps.rollout.appendNoWait({ type: 'agent.restarted', agent: address, incarnation, reason: messageOf(cause) });
        },
      },
      signal,
    );
  } catch (error) {
    if (!signal.aborted) deps.onFault(error);
    return endedBy(failure('AgentCrashed', `${address} kept crashing: ${messageOf(error)}`));
  }
}

/** On this thread, and with no machine, since all that it does is ask for a summary. */
export async function compactAtRest(
  agent: LiveAgent,
  deps: RestartDeps,
  focus: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { rollout, specs, createPort } = deps;
  const self = new AgentContext(specs.of(agent, await rollout.transcriptOf(agent.address)), createPort(agent));
  const ignore = (): void => undefined;
  agent.actor = { send: ignore, compactSoon: ignore, peek: async () => self.draft };
  try {
    await compact(self, 'asked', signal, focus);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    agent.actor = undefined;
    deps.onGone(agent);
  }
}

async function incarnate(agent: LiveAgent, deps: RestartDeps, signal: AbortSignal): Promise<Outcome> {
  const { rollout, shards, specs, createPort } = deps;
  const { address } = agent;
  const history = await rollout.transcriptOf(address);
  const shard = address === ROOT ? undefined : await shards.choose(address);
  // Nothing is awaited between reading the agent's state and being able to send it events.
  const spec = specs.of(agent, history);
  const { port, revoke } = revocable(createPort(agent));
  const actor = shard ? shard.start(spec, port) : startAgent(spec, port);
  agent.actor = actor;
  // It may have been meant for an incarnation that was dead or blocked by then.
  if (rollout.state.agent(address).unread.some((mail) => mail.interrupt)) actor.send({ type: 'interrupt' });
  const { folder, host } = spec.place;
  rollout.appendNoWait({ type: 'agent.started', agent: address, thread: shard?.thread ?? 0, folder, host });
  const unhook = onAbort(signal, () => actor.send({ type: 'cancel' }));
  try {
    return await actor.outcome;
  } finally {
    unhook();
    agent.actor = undefined;
    await revoke();
    deps.onGone(agent);
  }
}

/** Once `revoke` has resolved, nothing that a dead incarnation asked for can still happen behind the next one's back. */
function revocable(real: AgentPort): { port: AgentPort; revoke: () => Promise<unknown> } {
  const life = sharedController();
  const underWay = new Set<Promise<unknown>>();
  const call: Call = async (method, params, signal) => {
    life.signal.throwIfAborted();
    const invoke = (stop: AbortSignal): Promise<unknown> => real[method as keyof AgentPort](params as never, stop);
    const answer = signal
      ? withController(life.signal, (stop) => {
          const unhook = onAbort(signal, () => stop.abort(signal.reason));
          return invoke(stop.signal).finally(unhook);
        })
      : invoke(life.signal);
    underWay.add(answer);
    return answer.finally(() => underWay.delete(answer));
  };
  const methods = Object.keys(portContract).map((method) => [
    method,
    (params: unknown, signal?: AbortSignal) => call(method, params, signal),
  ]);
  return {
    port: Object.fromEntries(methods) as AgentPort,
    revoke() {
      life.abort();
      return Promise.allSettled(underWay);
    },
  };
}
