import { assign, fromPromise, setup, type PromiseActorLogic } from 'xstate';
import { failure, type ErrorInfo } from '../core/errors.ts';
import type { ToolCall } from '../core/messages.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';

/** Replies in a row that may be refused, empty or cut off before the agent gives up. */
const MAX_STUMBLES = 3;

/** What came of asking the model. */
export interface Thought {
  calls?: ToolCall[];
  /** It answered, or the provider failed. */
  outcome?: Outcome;
  /** Its reply was no use, and it has been told so. */
  stumble?: ErrorInfo;
}

/** The effects of each state. The machine decides which comes next; it holds no transcript and does no I/O. */
export interface Steps {
  takeSlot(): Promise<void>;
  /** Resolves with whether there was any. */
  readMail(): Promise<boolean>;
  think(): Promise<Thought>;
  /** Resolves once every call has its result, with the outcome if one of them ends the assignment. */
  act(calls: ToolCall[]): Promise<Outcome | undefined>;
  /** Makes the step under way finish soon. Leaving its state instead would abandon processes and unanswered calls. */
  abort(): void;
}

interface Context {
  steps: Steps;
  maxTurns: number;
  turns: number;
  stumbles: number;
  calls: ToolCall[];
  /** How the assignment ends, unless mail comes first. */
  outcome: Outcome | undefined;
  cancelled: boolean;
}

function step<Output>(run: (context: Context) => Promise<Output>): PromiseActorLogic<Output, Context> {
  return fromPromise(({ input }: { input: Context }) => run(input));
}

const input = ({ context }: { context: Context }): Context => context;

export const agentMachine = setup({
  types: {
    context: {} as Context,
    input: {} as Pick<Context, 'steps' | 'maxTurns'>,
    events: {} as { type: 'cancel' },
  },
  actors: {
    takeSlot: step(({ steps }) => steps.takeSlot()),
    readMail: step(async ({ steps, cancelled }) => !cancelled && steps.readMail()),
    think: step(({ steps }) => steps.think()),
    act: step(({ steps, calls }) => steps.act(calls)),
  },
  guards: {
    isCancelled: ({ context }) => context.cancelled,
    isDone: ({ context }) => context.outcome?.status === 'done',
    hasFailed: ({ context }) => context.outcome?.status === 'failed',
    isOutOfTurns: ({ context }) => context.turns >= context.maxTurns,
  },
  actions: {
    abortStep: ({ context }) => context.steps.abort(),
    runOutOfTurns: assign(({ context }) => ({
      outcome: endedBy(failure('OutOfTurns', `Out of turns: not finished after ${context.maxTurns} model calls.`)),
    })),
    takeIn: assign(({ context }, { calls = [], outcome, stumble }: Thought) => {
      const stumbles = stumble ? context.stumbles + 1 : 0;
      const givenUp = stumble && stumbles >= MAX_STUMBLES ? endedBy(stumble) : undefined;
      return { turns: context.turns + 1, stumbles, calls, outcome: outcome ?? givenUp };
    }),
  },
}).createMachine({
  id: 'agent',
  context: ({ input }) => ({ ...input, turns: 0, stumbles: 0, calls: [], outcome: undefined, cancelled: false }),
  initial: 'queued',
  on: { cancel: { actions: [assign({ cancelled: true }), 'abortStep'] } },
  states: {
    queued: {
      invoke: { src: 'takeSlot', input, onDone: 'observe' },
    },
    observe: {
      invoke: {
        src: 'readMail',
        input,
        onDone: [
          { guard: 'isCancelled', target: 'cancelled' },
          { guard: ({ context, event }) => event.output && context.turns < context.maxTurns, target: 'think' },
          { guard: 'isDone', target: 'done' },
          { guard: 'hasFailed', target: 'failed' },
          { guard: 'isOutOfTurns', target: 'failed', actions: 'runOutOfTurns' },
          { target: 'think' },
        ],
      },
    },
    think: {
      invoke: {
        src: 'think',
        input,
        onDone: [
          {
            guard: ({ event }) => event.output.calls !== undefined,
            target: 'act',
            actions: { type: 'takeIn', params: ({ event }) => event.output },
          },
          { target: 'observe', actions: { type: 'takeIn', params: ({ event }) => event.output } },
        ],
      },
    },
    act: {
      invoke: {
        src: 'act',
        input,
        onDone: { target: 'observe', actions: assign(({ event }) => ({ calls: [], outcome: event.output })) },
      },
    },
    done: { type: 'final' },
    failed: { type: 'final' },
    cancelled: {
      type: 'final',
      entry: assign({ outcome: () => endedBy(failure('Cancelled', 'Cancelled.')) }),
    },
  },
});
