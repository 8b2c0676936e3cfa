import { assign, fromPromise, not, setup, type PromiseActorLogic } from 'xstate';
import { failure, type ErrorInfo } from '../core/errors.ts';
import type { ToolCall } from '../core/messages.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { AgentEvent } from '../workers/worker.ts';

/** Replies in a row that may be refused, empty or cut off before the agent gives up. */
const MAX_BAD_REPLIES = 3;

export interface Observation {
  hasMail: boolean;
  /** Whether agents below this one, or its background jobs, are still at work. */
  hasWorkUnderWay: boolean;
  hasTurnsLeft: boolean;
}

/** What came of asking the model. */
export interface ThinkResult {
  calls?: ToolCall[];
  needsApproval?: boolean;
  /** Set if the model answered with no tool calls, or the provider failed. */
  outcome?: Outcome;
  /** Set if the reply was refused, empty or cut off. The model has been told so. */
  badReply?: ErrorInfo;
}

export interface ActResult {
  /** The reply's calls of `wait`, which are made once its other calls have their results. */
  calls: ToolCall[];
  /** Set if a call ends the assignment. */
  outcome: Outcome | undefined;
}

/** The effects of each state. The machine decides which comes next; it holds no transcript and does no I/O. */
export interface AgentSteps {
  takeSlot(): Promise<void>;
  giveUpSlot(): void;
  /** Reads the mail. An agent that is `finishing` is not called back for a mere notice. */
  observe(finishing: boolean): Promise<Observation>;
  think(): Promise<ThinkResult>;
  /** Answers the calls that are denied, and resolves with the rest. */
  seekApproval(calls: ToolCall[]): Promise<ToolCall[]>;
  act(calls: ToolCall[]): Promise<ActResult>;
  /** Runs the given `wait` calls. If there are none, waits for mail from the agents below, or from a job. */
  wait(calls: ToolCall[]): Promise<void>;
  /** `interrupt` and `cancel` make the running step finish soon. Leaving its state instead would abandon processes and unanswered calls. */
  interrupt(): void;
  cancel(): void;
}

interface Context {
  steps: AgentSteps;
  badReplies: number;
  /** The calls that still need a result. */
  calls: ToolCall[];
  /** Set only at the start, if `calls` were recovered after a crash and have yet to be approved. */
  needsApproval: boolean;
  /** How the assignment ends, unless mail comes first. */
  outcome: Outcome | undefined;
  paused: boolean;
  cancelled: boolean;
}

function step<Output>(run: (context: Context) => Promise<Output>): PromiseActorLogic<Output, Context> {
  return fromPromise(({ input }: { input: Context }) => run(input));
}

const input = ({ context }: { context: Context }): Context => context;
const applyThinkResult = { type: 'applyThinkResult', params: outputOf<ThinkResult> } as const;
const NOTHING: Observation = { hasMail: false, hasWorkUnderWay: false, hasTurnsLeft: false };
const OUT_OF_TURNS = endedBy(failure('OutOfTurns', 'Out of turns: it reached its limit of model calls unfinished.'));
const CANCELLED = endedBy(failure('Cancelled', 'Cancelled.'));

export const agentMachine = setup({
  types: {
    context: {} as Context,
    input: {} as Pick<Context, 'steps' | 'paused'> & { recovered: ThinkResult },
    events: {} as AgentEvent,
  },
  actors: {
    takeSlot: step(({ steps }) => steps.takeSlot()),
    observe: step(async ({ steps, cancelled, outcome }) =>
      cancelled ? NOTHING : steps.observe(outcome !== undefined),
    ),
    think: step(({ steps }) => steps.think()),
    seekApproval: step(({ steps, calls }) => steps.seekApproval(calls)),
    act: step(({ steps, calls }) => steps.act(calls)),
    wait: step(({ steps, calls }) => steps.wait(calls)),
  },
  guards: {
    isCancelled: ({ context }) => context.cancelled,
    isPaused: ({ context }) => context.paused && !context.cancelled,
    hasCalls: ({ context }) => context.calls.length > 0,
    isDone: ({ context }) => context.outcome?.status === 'done',
    hasFailed: ({ context }) => context.outcome?.status === 'failed',
  },
  actions: {
    giveUpSlot: ({ context }) => context.steps.giveUpSlot(),
    applyThinkResult: assign(({ context }, { calls = [], outcome, badReply }: ThinkResult) => {
      const badReplies = badReply ? context.badReplies + 1 : 0;
      const givenUp = badReply && badReplies >= MAX_BAD_REPLIES ? endedBy(badReply) : undefined;
      return { badReplies, calls, outcome: outcome ?? givenUp };
    }),
  },
}).createMachine({
  id: 'agent',
  context: ({ input: { steps, paused, recovered } }) => {
    const { calls = [], needsApproval = false, outcome } = recovered;
    return { steps, paused, calls, needsApproval, outcome, badReplies: 0, cancelled: false };
  },
  initial: 'queued',
  on: {
    cancel: { actions: [assign({ cancelled: true }), ({ context }) => context.steps.cancel()] },
    interrupt: { actions: ({ context }) => context.steps.interrupt() },
    pause: { actions: assign({ paused: true }) },
    unpause: { actions: assign({ paused: false }) },
  },
  states: {
    queued: {
      always: [
        { guard: ({ context }) => context.needsApproval, target: 'await-approval' },
        { guard: 'isPaused', target: 'paused' },
      ],
      invoke: { src: 'takeSlot', input, onDone: [{ guard: 'hasCalls', target: 'act' }, { target: 'observe' }] },
    },
    observe: {
      invoke: {
        src: 'observe',
        input,
        onDone: [
          { guard: 'isCancelled', target: 'cancelled' },
          // Mail reopens the assignment, so the agent looks again with no outcome.
          {
            guard: ({ event }) => event.output.hasMail,
            target: 'observe',
            reenter: true,
            actions: assign({ outcome: undefined }),
          },
          { guard: 'isPaused', target: 'paused' },
          {
            guard: ({ context, event }) => hasOnlyAnswered(context) && event.output.hasWorkUnderWay,
            target: 'waiting',
          },
          { guard: 'isDone', target: 'done' },
          { guard: 'hasFailed', target: 'failed' },
          { guard: ({ event }) => event.output.hasTurnsLeft, target: 'think' },
          { target: 'failed', actions: assign({ outcome: OUT_OF_TURNS }) },
        ],
      },
    },
    think: {
      invoke: {
        src: 'think',
        input,
        onDone: [
          {
            guard: ({ event }) => event.output.needsApproval === true,
            target: 'await-approval',
            actions: applyThinkResult,
          },
          { guard: 'isPaused', target: 'paused', actions: applyThinkResult },
          { guard: ({ event }) => event.output.calls !== undefined, target: 'act', actions: applyThinkResult },
          { target: 'observe', actions: applyThinkResult },
        ],
      },
    },
    'await-approval': {
      entry: 'giveUpSlot',
      invoke: {
        src: 'seekApproval',
        input,
        onDone: { target: 'queued', actions: assign({ calls: outputOf, needsApproval: false }) },
      },
    },
    act: {
      invoke: {
        src: 'act',
        input,
        onDone: [
          {
            guard: ({ event }) => event.output.calls.length > 0,
            target: 'waiting',
            actions: assign(({ event }) => event.output),
          },
          { target: 'observe', actions: assign(({ event }) => event.output) },
        ],
      },
    },
    waiting: {
      entry: 'giveUpSlot',
      invoke: { src: 'wait', input, onDone: { target: 'queued', actions: assign({ calls: [] }) } },
    },
    paused: { entry: 'giveUpSlot', always: { guard: not('isPaused'), target: 'queued' } },
    done: { type: 'final' },
    failed: { type: 'final' },
    cancelled: { type: 'final', entry: assign({ outcome: CANCELLED }) },
  },
});

function outputOf<Output>({ event }: { event: { output: Output } }): Output {
  return event.output;
}

/** Whether the agent finished with plain text and no `report`. Only `report` ends an assignment while children or jobs still work. */
function hasOnlyAnswered({ outcome }: Context): boolean {
  return outcome?.status === 'done' && !outcome.reported;
}
