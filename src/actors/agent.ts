import { sharedController } from '../core/abort.ts';
import { fallBackTo } from '../core/errors.ts';
import type { RunningWorker } from '../workers/worker.ts';
import { act, runAndRecord, seekApproval } from './act.ts';
import { compact } from './compact.ts';
import type { AgentSteps } from './machine.ts';
import type { AgentPort, AgentSpec } from './agent-port-contract.ts';
import { AgentContext } from './context.ts';
import { runAgentMachine } from './run-machine.ts';
import { recoverStep, think } from './think.ts';

/** Starts an agent on this thread, from where its history leaves off. */
export function startAgent(spec: AgentSpec, port: AgentPort): RunningWorker {
  const context = new AgentContext(spec, port);
  const steps = createSteps(context);
  const recovered = spec.resumesFrom === undefined ? {} : recoverStep(context);
  const { outcome, send } = runAgentMachine({ steps, paused: spec.paused, recovered }, port);
  return {
    send,
    peek: async () => context.draft && { ...context.draft },
    setStreaming: (isStreaming) => void (context.isStreaming = isStreaming),
    compactSoon: (focus) => void (context.compactionWanted = { focus }),
    // Cancel at the end, or after a crash in one tool call the other calls of the same reply would go on running.
    outcome: outcome.then((last) => context.transcript.withEarlierReport(last)).finally(() => steps.cancel()),
  };
}

/** Compacts an agent's transcript on this thread. It needs no machine, since it only asks for a summary. */
export function startCompaction(spec: AgentSpec, port: AgentPort, focus: string | undefined): RunningWorker<void> {
  const context = new AgentContext(spec, port);
  const cancelled = sharedController();
  return {
    outcome: compact(context, 'asked', cancelled.signal, focus),
    send: ({ type }) => (type === 'cancel' ? cancelled.abort() : undefined),
    peek: async () => context.draft,
    setStreaming: (isStreaming) => void (context.isStreaming = isStreaming),
    compactSoon: () => undefined,
  };
}

function createSteps(context: AgentContext): AgentSteps {
  const { port } = context;
  const cancellation = new AbortController();
  /** An interrupt aborts this controller, and so the current step. Reading the interrupt's mail makes a new controller. */
  let interruption = sharedController();
  return {
    takeSlot: () => port.takeSlot(undefined, cancellation.signal),
    giveUpSlot: () => void port.giveUpSlot().catch(fallBackTo(undefined)),
    async observe(finishing) {
      const observation = await context.observe(finishing);
      if (interruption.signal.aborted && !cancellation.signal.aborted) interruption = sharedController();
      return observation;
    },
    think: () => think(context, interruption.signal),
    seekApproval: (calls) => seekApproval(context, calls, interruption.signal),
    act: (calls) => act(context, calls, interruption.signal),
    async wait(calls) {
      if (calls.length === 0) await port.awaitMail(undefined, interruption.signal);
      for (const call of calls) await runAndRecord(context, call, interruption.signal);
    },
    interrupt: () => interruption.abort(),
    cancel() {
      cancellation.abort();
      interruption.abort();
    },
  };
}
