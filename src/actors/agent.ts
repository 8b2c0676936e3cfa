import { createActor } from 'xstate';
import { sharedController } from '../core/abort.ts';
import { fallBackTo, MycoError } from '../core/errors.ts';
import type { ReplyDraft } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import { act, perform, seekApproval } from './act.ts';
import { agentMachine, type AgentEvent, type AgentSteps } from './machine.ts';
import type { AgentPort, AgentSpec } from './port.ts';
import { recoverStep } from './recover.ts';
import { AgentContext } from './context.ts';
import { think } from './think.ts';

/** An agent at work on one assignment, on this thread or another. */
export interface Actor {
  send(event: AgentEvent): void;
  /** The reply that is arriving, if one is. */
  peek(): Promise<ReplyDraft | undefined>;
  /** Has it compact before its next model call. */
  compactSoon(focus: string | undefined): void;
  /** Rejects if the agent crashes. */
  outcome: Promise<Outcome>;
}

/** Starts an agent on this thread, from where its history leaves off. */
export function startAgent(spec: AgentSpec, port: AgentPort): Actor {
  const self = new AgentContext(spec, port);
  const steps = stepsOf(self);
  const actor = createActor(agentMachine, {
    input: { steps, paused: spec.paused, recalled: spec.resumesFrom === undefined ? {} : recoverStep(self) },
  });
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
        if (outcome) resolve(self.standing(outcome));
        else reject(new MycoError('Internal', `${spec.address} ended with no outcome.`));
      },
      error: reject,
    });
  });
  actor.start();
  return {
    send(event) {
      if (actor.getSnapshot().status === 'active') actor.send(event);
    },
    peek: async () => self.draft && { ...self.draft },
    compactSoon: (focus) => void (self.compactionWanted = { focus }),
    // A crash leaves the other calls of its reply running.
    outcome: ended.finally(() => steps.cancel()),
  };
}

function stepsOf(self: AgentContext): AgentSteps {
  const { port } = self;
  const life = new AbortController();
  /** An interrupt spoils the rest of the turn. Reading the mail that came with it starts a new one. */
  let turn = sharedController();
  return {
    takeSlot: () => port.takeSlot(undefined, life.signal),
    giveUpSlot: () => void port.giveUpSlot().catch(fallBackTo(undefined)),
    async observe(finishing) {
      const observation = await self.observe(finishing);
      if (turn.signal.aborted && !life.signal.aborted) turn = sharedController();
      return observation;
    },
    think: () => think(self, turn.signal),
    seekApproval: (calls) => seekApproval(self, calls, turn.signal),
    act: (calls) => act(self, calls, turn.signal),
    async wait(calls) {
      if (calls.length === 0) await port.awaitNews(undefined, turn.signal);
      for (const call of calls) await perform(self, call, turn.signal);
    },
    interrupt: () => turn.abort(),
    cancel() {
      life.abort();
      turn.abort();
    },
  };
}
