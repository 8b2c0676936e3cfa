/* What is done about a loop: the agent is told once, and then its assignment ends. */
import { MYCO, ROOT } from '../core/address.ts';
import { failure } from '../core/errors.ts';
import { clipped, text } from '../core/messages.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { AgentContext } from './context.ts';

const LONGEST_CALL = 200;

const ADVICE = {
  tight:
    'Doing it again will not help. Read the result, and try another way, or say what stops you. If you are waiting for ' +
    'a job or an agent, call `wait`.',
  sleeping:
    'Each look costs a turn. Call `wait` for a job or an agent. For anything else, run one shell loop, such as ' +
    '`until CHECK; do sleep 5; done`, with a long `timeout_seconds`. If nothing will change, say so.',
};

/** Warns an agent that has begun to loop. Resolves with an outcome if it has been warned, and has gone on. */
export async function breakLoop(
  context: Pick<AgentContext, 'transcript' | 'record'> & { spec: { address: string } },
  advice = ADVICE,
): Promise<Outcome | undefined> {
  const { address: agent } = context.spec;
  const { loopWatch, calls } = context.transcript;
  const { loop } = loopWatch;
  if (!loop) return undefined;
  const what = `last ${loop.repeats} turns repeated earlier calls, with the same results`;

  if (loop.step === 'stop') {
    const last = calls.map((call) => `${call.name} ${call.arguments}`).join(', ');
    const message = `It was stopped in a loop, after a warning: its ${what}. The last was: ${clipped(last, LONGEST_CALL)}`;
    // The default hint is for a task.
    const hint = agent === ROOT ? 'Tell it what to try instead, or choose another `--model`.' : undefined;
    return endedBy(failure('Looping', message, { hint }));
  }
  const instead = advice[loop.sleeps ? 'sleeping' : 'tight'];
  const content = text(`You are in a loop: your ${what}. ${instead} If you go on repeating them, you will be stopped.`);
  const sources = [{ from: MYCO, kind: 'notice' as const }];
  await context.record({ type: 'prompt', agent, content, mail: [], sources, isLoopWarning: true });
  return undefined;
}
