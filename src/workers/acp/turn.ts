/* One turn of an external agent: from a prompt until it stops, is stopped, or fails. */
import type {
  PromptResponse,
  RequestPermissionRequest,
  RequestPermissionResponse,
  StopReason,
} from '@agentclientprotocol/sdk/unstable';
import type { ThinkResult } from '../../actors/machine.ts';
import { onAbort, sharedController, waitAtMost } from '../../core/abort.ts';
import { USER } from '../../core/address.ts';
import { failure, fallBackTo, isNotBug } from '../../core/errors.ts';
import { endedBy } from '../../core/outcome.ts';
import { uncountedBudget } from '../../models/external-agent.ts';
import type { Connection } from './connection.ts';
import { hasMessage, type AcpContext, type Prompt, type TurnUnderWay } from './context.ts';
import { faultOfEndedTurn, toFault, type TurnSigns } from './faults.ts';
import { answerPermission } from './permissions.ts';
import type { AcpSession } from './session.ts';
import { SilenceWatch } from './silence-watch.ts';
import type { Transcriber } from './transcriber.ts';

/** How long an agent has to answer a cancel, or a steer once its turn is over, before its process is ended. */
const CANCEL_MS = 5000;

export class Turn implements TurnUnderWay {
  /** Aborts when myco wants the turn to end. */
  readonly #stop = sharedController();
  readonly #silence: SilenceWatch;
  readonly #signs: TurnSigns = { hasWorked: false };
  /** Prompts that were sent, and that the agent may not have read. They are sent again if the turn is cut short. */
  #unconfirmed: Prompt[] = [];
  /** Messages that the agent took in mid-turn. It may only have queued them, so its further work does not confirm them. */
  readonly #queued = new Set<Prompt>();
  #session: AcpSession | undefined;
  #steering = Promise.resolve();

  constructor(
    private readonly context: AcpContext,
    private readonly transcriber: Transcriber,
    private readonly connection: Connection,
  ) {
    this.#silence = new SilenceWatch(context.deps.config.settings.limits.agent_silence_seconds, transcriber);
  }

  /** Runs the turn. Throws `CannotWork` for a failure with an outside cause, such as a usage limit. Any other error is a crash. */
  async take(signal: AbortSignal): Promise<ThinkResult> {
    const unhook = onAbort(signal, () => this.#stop.abort());
    this.context.turn = this;
    try {
      const response = await Promise.race([this.#prompt(), this.#silence.expired, this.#outlastedCancel()]);
      this.#session = undefined;
      await this.#finishSteering();
      return await this.#conclude(response);
    } catch (error) {
      this.#session = undefined;
      await this.connection.close();
      await this.#steering;
      await this.transcriber.dropTurn();
      this.context.sendAgain(this.#unconfirmed);
      // If the agent has reported, and had no mail since, the report stands although it then crashed or met a usage limit.
      const { report } = this.context;
      if (report) return { outcome: report };
      if (this.#stop.signal.aborted && isNotBug(error)) return {};
      this.connection.forgetUnusedSession();
      throw toFault(error, this.#signs, this.context);
    } finally {
      unhook();
      this.#stop.abort();
      this.#silence.clear();
      this.context.turn = undefined;
    }
  }

  noteSign(): void {
    this.#silence.refresh();
  }

  noteLimit(resetAt: number): void {
    this.#signs.resetAt = resetAt;
  }

  noteWork(): void {
    this.#signs.hasWorked = true;
    this.#unconfirmed = this.#unconfirmed.filter((prompt) => this.#queued.has(prompt));
    this.context.deps.limits.noteProgress(this.context.agent);
  }

  answerPermission(request: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    return this.#silence.during(answerPermission(request, this.context, this.transcriber, this.#stop.signal));
  }

  look(): void {
    const session = this.#session;
    if (!session || this.#stop.signal.aborted) return;
    const { agent, facts, deps, transcript, hasJustReported } = this.context;
    const isSteered = facts.unread.some(({ from, kind }) => from === USER && kind === 'message');
    const mustEnd =
      facts.paused ||
      deps.limits.mustStop(agent) ||
      facts.turns.sinceAssigned >= deps.config.settings.limits.turns ||
      transcript.loopWatch.loop !== undefined ||
      (isSteered && !session.canSteer);
    if (hasJustReported) return;
    if (mustEnd && this.transcriber.isBetweenCalls) this.#stop.abort();
    else if (session.canSteer && !facts.paused && facts.unread.length > 0)
      this.#steering = this.#steering.then(() => this.#steer(session)).catch(fallBackTo(undefined));
  }

  async #prompt(): Promise<PromptResponse> {
    const { session, opening } = await this.connection.open(this.#stop.signal);
    if (this.#stop.signal.aborted) return { stopReason: 'cancelled' };
    this.#unconfirmed = this.context.unsent.splice(0);
    const answer = session.prompt([...opening, ...this.#unconfirmed.flatMap(({ content }) => content)]);
    this.#session = session;
    this.#signs.wasPrompted = true;
    const unhook = onAbort(this.#stop.signal, () => session.cancel());
    this.look();
    return answer.finally(unhook);
  }

  /** Resolves if the agent has not ended its turn soon after it was asked to. */
  async #outlastedCancel(): Promise<PromptResponse> {
    await new Promise((resolve) => onAbort(this.#stop.signal, () => resolve(undefined)));
    await waitAtMost(CANCEL_MS, this.#silence.cleared);
    this.#signs.ignoresCancel = true;
    return { stopReason: 'cancelled' };
  }

  async #steer(session: AcpSession): Promise<void> {
    const { context } = this;
    if (!this.#session || context.facts.unread.length === 0) return;
    await context.readMail();
    const prompts = [...context.unsent];
    if (prompts.length === 0) return;
    const wasTaken = await session.steer(prompts.flatMap(({ content }) => content));
    if (!wasTaken) return this.#stop.abort();
    context.unsent = context.unsent.filter((prompt) => !prompts.includes(prompt));
    this.#unconfirmed.push(...prompts);
    for (const prompt of prompts.filter(hasMessage)) this.#queued.add(prompt);
  }

  /**
   * Waits for the external agent to answer the steering request under way. If it does not in time, its process is ended, and the
   * steering messages begin its next turn.
   */
  async #finishSteering(): Promise<void> {
    const timer = setTimeout(() => void this.connection.close(), CANCEL_MS);
    await this.#steering.finally(() => clearTimeout(timer));
  }

  async #conclude({ stopReason, usage }: PromptResponse): Promise<ThinkResult> {
    const { context, transcriber, connection } = this;
    const { agent, deps, profile } = context;
    const wasStopped = stopReason === 'cancelled' && this.#stop.signal.aborted;
    // A cancel does not always end the command that is running.
    if (wasStopped && (transcriber.hasOpenCalls || this.#signs.ignoresCancel)) await connection.close();
    await transcriber.settled();
    const words = transcriber.draft?.text.trim() ?? '';
    const fault = stopReason === 'end_turn' && !context.report && faultOfEndedTurn(words, this.#signs, context);
    if (fault) throw fault;
    if (stopReason !== 'cancelled') this.noteWork();
    if (stopReason !== 'end_turn') context.sendAgain(this.#unconfirmed);

    const isComplete = stopReason === 'end_turn' && context.unsent.length === 0;
    const isCounted = await connection.meter.endTurn(usage);
    await transcriber.endTurn(isComplete ? 'complete' : stopReason === 'refusal' ? 'refused' : 'cut');
    if (!isCounted && !wasStopped && deps.limits.isBudgeted(agent))
      return { outcome: endedBy(uncountedBudget(profile.title).toJSON()) };
    if (context.report) return { outcome: context.report };
    if (isComplete) return { outcome: { status: 'done', summary: words, reported: false } };
    // A steer that came too late for this turn begins the next.
    if (stopReason === 'end_turn') return {};
    return wasStopped || deps.limits.mustStop(agent) ? {} : { badReply: errorOfStop(stopReason, profile.title) };
  }
}

function errorOfStop(stopReason: StopReason, title: string): ThinkResult['badReply'] {
  if (stopReason === 'refusal') return failure('ModelRefused', `${title} refused the task.`);
  const hint = 'Split the work into smaller tasks, or choose another `--agent`.';
  return failure('ReplyIncomplete', `${title} kept stopping before it had finished (${stopReason}).`, { hint });
}
