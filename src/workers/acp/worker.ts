/* The steps of the agent machine for an external agent. One `think` is one whole turn of that agent, with its tool calls. */
import { breakLoop } from '../../actors/break-loop.ts';
import type { AgentSteps, Observation, ThinkResult } from '../../actors/machine.ts';
import { runAgentMachine } from '../../actors/run-machine.ts';
import { sharedController } from '../../core/abort.ts';
import { MYCO } from '../../core/address.ts';
import { fallBackTo } from '../../core/errors.ts';
import { text } from '../../core/messages.ts';
import { endedBy } from '../../core/outcome.ts';
import type { RunningWorker, WorkerAgent, WorkerPort, WorkerSpec } from '../worker.ts';
import { Connection } from './connection.ts';
import { AcpContext, type AcpDeps } from './context.ts';
import { CannotWork } from './faults.ts';
import { GO_ON, LOOP_ADVICE, RESTARTED } from './prompts.ts';
import { Transcriber } from './transcriber.ts';
import { Turn } from './turn.ts';

export function startAcpWorker(agent: WorkerAgent, spec: WorkerSpec, port: WorkerPort, deps: AcpDeps): RunningWorker {
  const context = new AcpContext(agent, spec, port, deps);
  const transcriber = new Transcriber(context);
  const steps = new AcpSteps(context, transcriber);
  const recovered = { outcome: transcriber.recoveredOutcome };
  // An agent whose turn has ended has read all its prompts.
  if (recovered.outcome) context.unsent.length = 0;
  const { outcome, send } = runAgentMachine({ steps, paused: spec.paused, recovered }, port);
  return {
    // The work is committed and gated once this settles, so no command of the agent's may still run by then.
    outcome: outcome.then((last) => context.transcript.withEarlierReport(last)).finally(() => steps.close()),
    send(event) {
      send(event);
      context.turn?.look();
    },
    noticeMail: () => context.turn?.look(),
    peek: async () => transcriber.draft,
    peekCommands: () => transcriber.runningCommands,
    setStreaming: (isStreaming) => void (transcriber.isStreaming = isStreaming),
  };
}

class AcpSteps implements AgentSteps {
  readonly #connection: Connection;
  readonly #cancellation = new AbortController();
  /** An interrupt aborts this controller, and so the turn. Reading the interrupt's mail makes a new controller. */
  #interruption = sharedController();
  #isFirstTurn = true;

  constructor(
    private readonly context: AcpContext,
    private readonly transcriber: Transcriber,
  ) {
    this.#connection = new Connection(context, transcriber);
  }

  takeSlot(): Promise<void> {
    return this.context.port.takeSlot(undefined, this.#cancellation.signal);
  }

  /** An agent that has no slot has no process either, so that it runs no command and holds no memory. */
  giveUpSlot(): void {
    void this.#connection.close();
    this.context.port.giveUpSlot().catch(fallBackTo(undefined));
  }

  async observe(finishing: boolean): Promise<Observation> {
    const { agent, port, deps, transcript } = this.context;
    await this.transcriber.endOpenCalls();
    if (this.#interruption.signal.aborted && !this.#cancellation.signal.aborted)
      this.#interruption = sharedController();
    const preface = (): ReturnType<AcpDeps['contextUpdater']['updateFor']> =>
      deps.contextUpdater.updateFor(agent, transcript.heard, []);
    const { prompts, ...situation } = await port.readMail({ finishing, preface });
    for (const prompt of prompts) this.context.apply(prompt);
    return { hasMail: prompts.length > 0, ...situation };
  }

  async think(): Promise<ThinkResult> {
    const { context } = this;
    const { agent, deps, port } = context;
    const { signal } = this.#interruption;
    const looped = await breakLoop(context, LOOP_ADVICE);
    if (looped) return { outcome: looped };
    if (deps.limits.mustStop(agent)) await this.#connection.close();
    const refusal = await deps.limits.admit(agent, signal);
    if (refusal) return { outcome: endedBy(refusal) };
    await port.takeSlot(undefined, signal);
    if (signal.aborted || context.facts.paused) return {};

    await this.#sayWhyItGoesOn();
    try {
      return await new Turn(context, this.transcriber, this.#connection).take(signal);
    } catch (error) {
      if (!(error instanceof CannotWork)) throw error;
      return deps.limits.waitsOut(agent, error.fault) ? {} : { outcome: endedBy(error.fault.error) };
    }
  }

  async wait(): Promise<void> {
    await this.context.port.awaitMail(undefined, this.#interruption.signal);
  }

  /** The external agent makes its own calls, so the machine is never given one to approve or to run. */
  seekApproval: AgentSteps['seekApproval'] = async (calls) => calls;
  act: AgentSteps['act'] = async (calls) => ({ calls, outcome: undefined });

  interrupt(): void {
    this.#interruption.abort();
  }

  cancel(): void {
    this.#cancellation.abort();
    this.#interruption.abort();
  }

  async close(): Promise<void> {
    this.cancel();
    this.context.deps.limits.forget(this.context.agent);
    await this.#connection.close();
  }

  /** Records a prompt to go on if there is none to send, since a turn needs one. An agent that a restart cut off is told so instead. */
  async #sayWhyItGoesOn(): Promise<void> {
    const { context } = this;
    const wasCutOff = this.#isFirstTurn && context.isRestarted && this.transcriber.hasReplies;
    this.#isFirstTurn = false;
    if (!wasCutOff && context.unsent.length > 0) return;
    const content = text(wasCutOff ? RESTARTED : GO_ON);
    const sources = [{ from: MYCO, kind: 'notice' as const }];
    await context.record({ type: 'prompt', agent: context.agent.address, content, mail: [], sources });
  }
}
