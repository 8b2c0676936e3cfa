/* Starts an external agent's process in its sandbox, gives it a session, and passes on what it sends. */
import type { SessionUpdate } from '@agentclientprotocol/sdk/unstable';
import { notInstalled } from '../../config/installed-agents.ts';
import { fallBackTo, MycoError } from '../../core/errors.ts';
import { text, type Content, type Effort } from '../../core/messages.ts';
import { paragraphs } from '../../core/text.ts';
import { openChannel, type Channel } from '../../hosts/channel.ts';
import { LOCAL, unlessLocal } from '../../hosts/host.ts';
import type { ExecEnvironment } from '../../tool-runtime/environments.ts';
import { recap } from '../recap.ts';
import type { AcpContext } from './context.ts';
import { resetTimeIn } from './faults.ts';
import { serveTools } from './mcp-server.ts';
import { instructionsFor } from './prompts.ts';
import { AcpSession } from './session.ts';
import type { Transcriber } from './transcriber.ts';
import { UsageMeter } from './usage-meter.ts';

export class Connection {
  readonly meter: UsageMeter;
  #channel: Promise<Channel> | undefined;
  #session: AcpSession | undefined;
  #closed = Promise.resolve();
  #mayReload = true;

  constructor(
    private readonly context: AcpContext,
    private readonly transcriber: Transcriber,
  ) {
    this.meter = new UsageMeter(context, transcriber);
  }

  /** The agent's session, in a process that is started if need be. `opening` is what the session must be told first. */
  async open(signal: AbortSignal): Promise<{ session: AcpSession; opening: Content }> {
    if (this.#session) return { session: this.#session, opening: [] };
    const { context, transcriber } = this;
    const { agent, deps, profile, model } = context;
    await this.#closed;
    const environment = await deps.environments.open(agent, undefined, signal);
    signal.throwIfAborted();
    const channel = await (this.#channel = this.#start(environment));

    const where = { profile: profile.name, folder: environment.folder, host: unlessLocal(environment.host.name) };
    const session = await AcpSession.open(channel, {
      folder: environment.folder,
      earlierId: this.#sessionToReload(where),
      mode: environment.isConfined ? profile.mode : (profile.modeWithoutSandbox ?? profile.mode),
      model: model.externalAgent?.model,
      effort: this.#askedEffort(),
      onSign: () => context.turn?.noteSign(),
      meta: this.#budgetMeta(),
      onUpdate: (update) => this.#onUpdate(update),
      onPermission: async (request) => context.turn?.answerPermission(request) ?? { outcome: { outcome: 'cancelled' } },
    });
    signal.throwIfAborted();
    if (!session.isReloaded)
      await context.record({ type: 'external.session', agent: agent.address, id: session.id, ...where });
    this.meter.beginProcess();
    this.#session = session;
    this.#mayReload = true;
    const isInformed = session.isReloaded && transcriber.hasReplies;
    return { session, opening: isInformed ? [] : text(paragraphs(instructionsFor(agent.role), await this.#recap())) };
  }

  /** Ends the agent's process, and all that it has started. */
  close(): Promise<void> {
    const channel = this.#channel;
    this.#channel = this.#session = undefined;
    // A channel that did not open has nothing to close, and `open` has thrown its error.
    if (channel) this.#closed = channel.then((opened) => opened.close(), fallBackTo(undefined));
    return this.#closed;
  }

  /** Makes the next process open a new session if the agent has never replied. Otherwise each try would add more prompts to this one. */
  forgetUnusedSession(): void {
    this.#mayReload = this.transcriber.hasReplies;
  }

  async #start({ api, host, folder, env }: ExecEnvironment): Promise<Channel> {
    const { context, transcriber } = this;
    const { agent, deps, profile } = context;
    const { command, passEnv, readable, writable, writableFiles, creatable, hosts } = profile;
    // No key is sent to another host: an agent there signs in with what that host has.
    const signIn = Object.entries(host.name === LOCAL ? deps.config.agentEnv : {}).filter(([name]) =>
      passEnv.includes(name),
    );
    const spec = {
      owner: agent.address,
      argv: command,
      cwd: folder,
      env: { ...env, ...Object.fromEntries(signIn), ...profile.env },
      grants: {
        passEnv: [...passEnv, ...Object.keys(profile.env)],
        readable,
        writable,
        writableFiles,
        creatable,
        hosts,
      },
    };
    return openChannel(api, spec, (stream) => serveTools(stream, context, transcriber)).catch((error: unknown) => {
      throw error instanceof MycoError && error.code === 'ConfigInvalid'
        ? notInstalled(profile, host.name === LOCAL ? undefined : host.name)
        : error;
    });
  }

  #onUpdate(update: SessionUpdate): void {
    const { turn } = this.context;
    if (update.sessionUpdate !== 'usage_update') return turn && this.transcriber.add(update);
    this.meter.add(update);
    const resetAt = resetTimeIn(update);
    if (resetAt) turn?.noteLimit(resetAt);
  }

  /**
   * The id of the agent's earlier session, if it can be reloaded. The profile, folder and host must be the same, and no
   * other kind of worker may have replied since, as the session would lack that work.
   */
  #sessionToReload({ profile, folder, host }: { profile: string; folder: string; host?: string }): string | undefined {
    const { facts, transcript, model } = this.context;
    const earlier = facts.externalSession;
    const { model: lastToWork = model.name } =
      transcript.messages.findLast((message) => message.role === 'assistant') ?? {};
    const isSame = earlier?.profile === profile && earlier.folder === folder && earlier.host === host;
    return this.#mayReload && isSame && lastToWork.split('/')[1] === profile ? earlier.id : undefined;
  }

  /** The session setting that gives the agent its remaining budget, if it supports one. myco may learn the cost only when a turn ends. */
  #budgetMeta(): Record<string, unknown> | undefined {
    const { agent, deps, profile } = this.context;
    const leftUsd = deps.limits.leftUsd(agent);
    return leftUsd ? profile.budgetMeta?.(leftUsd) : undefined;
  }

  /** The effort to set. Undefined unless one was chosen in myco, so that the user's own default for the agent applies. */
  #askedEffort(): Effort | undefined {
    const { agent, facts, deps } = this.context;
    const isAsked = facts.effort !== facts.spawned.effort || (agent.role.effort ?? deps.config.settings.effort);
    return isAsked ? facts.effort : undefined;
  }

  async #recap(): Promise<string> {
    const { agent, deps } = this.context;
    const history = await deps.rollout.transcriptOf(agent.address);
    return recap(history.slice(0, history.findLastIndex(({ type }) => type !== 'prompt') + 1));
  }
}
