import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createActor, type AnyStateNode, type AnyTransitionDefinition } from 'xstate';
import { agentMachine, type AgentSteps } from '../../src/actors/machine.ts';
import { failure } from '../../src/core/errors.ts';
import type { ToolCall } from '../../src/core/messages.ts';
import { endedBy } from '../../src/core/outcome.ts';
import type { AgentEvent } from '../../src/workers/worker.ts';

const CALL: ToolCall = { type: 'call', id: 'c', name: 'bash', arguments: '{}' };
const ERROR = failure('ProviderUnavailable', 'Down.');
const done = (reported: boolean) => ({ status: 'done', summary: '', reported }) as const;

/** All that each step can resolve with. */
const RESULTS = {
  takeSlot: [undefined],
  observe: [
    { hasMail: false, hasWorkUnderWay: false, hasTurnsLeft: true },
    { hasMail: false, hasWorkUnderWay: true, hasTurnsLeft: true },
    { hasMail: true, hasWorkUnderWay: false, hasTurnsLeft: true },
    { hasMail: false, hasWorkUnderWay: false, hasTurnsLeft: false },
  ],
  think: [
    {},
    { calls: [CALL] },
    { calls: [CALL], needsApproval: true },
    { outcome: done(false) },
    { outcome: endedBy(ERROR) },
    { badReply: ERROR },
  ],
  seekApproval: [[], [CALL]],
  act: [
    { calls: [], outcome: undefined },
    { calls: [CALL], outcome: undefined },
    { calls: [], outcome: done(true) },
  ],
  wait: [undefined],
};
type StepName = keyof typeof RESULTS;

const nodes: AnyStateNode[] = [agentMachine.root, ...Object.values(agentMachine.root.states)];
const transitions = nodes.flatMap((node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])]);
const nameOf = (transition: AnyTransitionDefinition) =>
  `${transition.source.key} -> ${transition.target?.[0]?.key ?? transition.eventType} #${transitions.indexOf(transition)}`;

/** Drives the real machine: a number finishes the step under way with one of its results, and an event is sent. */
async function walk(moves: (number | AgentEvent['type'])[], taken: Set<string>, visited: Set<string>) {
  // One walk in four starts as if after a crash, with a call that has yet to be approved.
  const recovered = moves.length % 4 === 1 ? { calls: [CALL], needsApproval: true } : {};
  const world = {
    holdsSlot: false,
    unanswered: 'calls' in recovered,
    hasTurnsLeft: true,
    paused: false,
    cancelled: false,
  };
  let finish: ((choice: number) => void) | undefined;
  const step = (name: StepName) => () =>
    new Promise<never>((resolve) => {
      if (name === 'think')
        expect(world).toMatchObject({
          holdsSlot: true,
          hasTurnsLeft: true,
          unanswered: false,
          paused: false,
          cancelled: false,
        });
      if (name === 'act' && !world.cancelled)
        expect(world).toMatchObject({ holdsSlot: true, unanswered: true, paused: false });
      if (name === 'wait' || name === 'seekApproval') expect(world.holdsSlot).toBe(false);
      finish = (choice) => {
        finish = undefined;
        const result = RESULTS[name][choice % RESULTS[name].length];
        if (name === 'takeSlot') world.holdsSlot = true;
        if (name === 'observe') world.hasTurnsLeft = result !== RESULTS.observe[3];
        if (name !== 'takeSlot' && name !== 'observe') world.unanswered = JSON.stringify(result ?? '').includes('bash');
        resolve(result as never);
      };
    });
  const steps = {
    ...Object.fromEntries(Object.keys(RESULTS).map((name) => [name, step(name as StepName)])),
    giveUpSlot: () => (world.holdsSlot = false),
    interrupt: () => undefined,
    cancel: () => undefined,
  } as unknown as AgentSteps;

  const actor = createActor(agentMachine, {
    input: { steps, paused: false, recovered },
    inspect(event) {
      if (event.type === '@xstate.microstep')
        for (const transition of event._transitions) taken.add(nameOf(transition));
    },
  });
  actor.subscribe({ next: ({ value }) => visited.add(value), error: () => undefined });
  actor.start();

  // Whatever came before, a cancel must bring it to an end.
  for (const move of [...moves, 'cancel' as const, ...Array<number>(8).fill(0)]) {
    if (actor.getSnapshot().status !== 'active') break;
    if (typeof move === 'number') finish?.(move);
    if (move === 'pause' || move === 'unpause') world.paused = move === 'pause';
    if (move === 'cancel') world.cancelled = true;
    if (typeof move === 'string') actor.send({ type: move });
    await settle();
  }
  const { status, value, context, error } = actor.getSnapshot();
  expect([status, error, context.outcome?.status, world.unanswered]).toEqual(['done', undefined, value, false]);
}

test('seeded walks reach every state and take every transition, and the invariants hold on each', async () => {
  const [taken, visited] = [new Set<string>(), new Set<string>()];
  const move = fc.oneof(
    { weight: 30, arbitrary: fc.noBias(fc.nat(5)) },
    {
      weight: 5,
      arbitrary: fc.constantFrom('pause' as const, 'unpause' as const, 'unpause' as const, 'interrupt' as const),
    },
  );
  await fc.assert(
    fc.asyncProperty(fc.array(move, { maxLength: 50, size: 'max' }), (moves) => walk(moves, taken, visited)),
    { seed: 4, numRuns: 600 },
  );
  expect([...visited].sort()).toEqual(Object.keys(agentMachine.root.states).sort());
  expect(transitions.map(nameOf).filter((name) => !taken.has(name))).toEqual([]);
});
