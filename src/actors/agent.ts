import { createActor } from 'xstate';
import { onAbort, sharedController } from '../core/abort.ts';
import { MycoError } from '../core/errors.ts';
import type { Outcome } from '../core/outcome.ts';
import { act } from './act.ts';
import { agentMachine, type Steps } from './machine.ts';
import type { AgentPort, AgentSpec } from './port.ts';
import { Self } from './self.ts';
import { think } from './think.ts';

/** Runs an agent, on this thread, from where its history leaves off until its assignment ends. Rejects if it crashes. */
export async function runAgent(spec: AgentSpec, port: AgentPort, cancel?: AbortSignal): Promise<Outcome> {
  const self = await Self.restore(spec, port);
  const controller = sharedController();
  const { signal } = controller;
  const steps: Steps = {
    takeSlot: () => port.takeSlot(undefined, signal),
    readMail: () => self.readMail(),
    think: () => think(self, signal),
    act: (calls) => act(self, calls, signal),
    abort: () => controller.abort(),
  };

  const actor = createActor(agentMachine, { input: { steps, maxTurns: spec.maxTurns } });
  const ended = new Promise<Outcome>((resolve, reject) => {
    let recorded: string | undefined;
    actor.subscribe({
      next({ value: state, status }) {
        // The end is the supervisor's to record, together with the outcome.
        if (status === 'active' && state !== recorded) self.note({ type: 'agent.state', agent: spec.address, state });
        recorded = state;
      },
      complete() {
        const { outcome } = actor.getSnapshot().context;
        if (outcome) resolve(outcome);
        else reject(new MycoError('Internal', `${spec.address} ended with no outcome.`));
      },
      error: reject,
    });
  });

  actor.start();
  const unhook = onAbort(cancel, () => actor.send({ type: 'cancel' }));
  try {
    return await ended;
  } finally {
    unhook();
    // A crash leaves the other calls of its reply running.
    controller.abort();
  }
}
