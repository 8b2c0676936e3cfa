import { createActor } from 'xstate';
import { fallBackTo, MycoError } from '../core/errors.ts';
import type { Outcome } from '../core/outcome.ts';
import type { RunningWorker, WorkerPort } from '../workers/worker.ts';
import { agentMachine, type AgentSteps, type ThinkResult } from './machine.ts';

/** Runs the agent machine over the steps of one kind of worker, and records each state that it enters. */
export function runAgentMachine(
  input: { steps: AgentSteps; paused: boolean; recovered: ThinkResult },
  port: Pick<WorkerPort, 'setState'>,
): Pick<RunningWorker, 'outcome' | 'send'> {
  const actor = createActor(agentMachine, { input });
  const outcome = new Promise<Outcome>((resolve, reject) => {
    let recorded: string | undefined;
    actor.subscribe({
      next({ value: state, status }) {
        // The supervisor records a final state, together with the outcome.
        if (status === 'active' && state !== recorded) port.setState(state).catch(fallBackTo(undefined));
        recorded = state;
      },
      complete() {
        const { outcome: last } = actor.getSnapshot().context;
        if (last) resolve(last);
        else reject(new MycoError('Internal', 'An agent ended with no outcome.'));
      },
      error: reject,
    });
  });
  actor.start();
  return {
    outcome,
    send(event) {
      if (actor.getSnapshot().status === 'active') actor.send(event);
    },
  };
}
