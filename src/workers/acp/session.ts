/* The Agent Client Protocol itself: one session of an external agent, over the channel to its process. */
import { Duplex } from 'node:stream';
import { setImmediate as nextTurnOfLoop } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk/unstable';
import * as z from 'zod';
import manifest from '../../../package.json' with { type: 'json' };
import { fallBackTo, isNotBug, MycoError } from '../../core/errors.ts';
import { textOf, withImagesAs, type Content, type Effort } from '../../core/messages.ts';
import type { Channel } from '../../hosts/channel.ts';
import { AgentExit } from './faults.ts';
import { HiddenFailures } from './hidden-failures.ts';
import { MCP_SERVER_NAME } from './plain-calls.ts';
import { chooseOptions } from './session-options.ts';

/** Steering is no part of the protocol. This is the extension that the adapters of Claude Code and Codex share. */
const STEER_METHOD = '_session/steering';
const steerableSchema = z.object({ steering: z.object({ supported: z.literal(true) }) });
const steeredSchema = z.object({ outcome: z.enum(['promptRequired', 'failed']) });

export interface SessionRequest {
  folder: string;
  /** The session to reload. If the agent cannot, it gets a new one. */
  earlierId: string | undefined;
  mode: string | undefined;
  model: string | undefined;
  effort: Effort | undefined;
  /** Settings of the session that only this agent understands. */
  meta: Record<string, unknown> | undefined;
  /** Called for every message from the agent. */
  onSign: () => void;
  /** Called for what the agent sends once it has been prompted, and not for the history that it replays on a reload. */
  onUpdate: (update: acp.SessionUpdate) => void;
  onPermission: (request: acp.RequestPermissionRequest) => Promise<acp.RequestPermissionResponse>;
}

export class AcpSession {
  id = '';
  isReloaded = false;
  canSteer = false;
  #takesImages = false;
  #isPrompted = false;
  #failures: HiddenFailures | undefined;
  readonly #agent: acp.ClientContext;

  private constructor(
    private readonly channel: Channel,
    { onSign, onUpdate, onPermission }: SessionRequest,
  ) {
    const { readable, writable } = Duplex.toWeb(channel.stdio.on('data', onSign).pause());
    this.#agent = acp
      .client({ name: 'myco' })
      .onNotification('session/update', ({ params }) => {
        this.#failures?.add(params.update);
        if (this.#isPrompted) onUpdate(params.update);
      })
      .onRequest('session/request_permission', ({ params }) => onPermission(params))
      .connect(acp.ndJsonStream(writable, readable as ReadableStream<Uint8Array>)).agent;
  }

  static async open(channel: Channel, request: SessionRequest): Promise<AcpSession> {
    const session = new AcpSession(channel, request);
    await session.#orExit(session.#setUp(request));
    return session;
  }

  async prompt(content: Content): Promise<acp.PromptResponse> {
    this.#isPrompted = true;
    const failures = (this.#failures = new HiddenFailures());
    const answer = this.#agent.request('session/prompt', { sessionId: this.id, prompt: this.#blocksOf(content) });
    // The SDK delivers the response before updates that were sent earlier, so wait one turn of the event loop for those.
    const response = await this.#orExit(Promise.race([answer.catch(endAtBudget), failures.stuck])).finally(() =>
      nextTurnOfLoop(),
    );
    if (failures.error && response.stopReason === 'end_turn') throw failures.error;
    return response;
  }

  /** Adds to the turn under way. Resolves with false if the agent did not take it, as when the turn has just ended. */
  async steer(content: Content): Promise<boolean> {
    const _meta = { steering: { idleBehavior: 'promptRequired' } };
    return this.#agent
      .request(STEER_METHOD, { sessionId: this.id, prompt: this.#blocksOf(content), _meta })
      .then((answer) => !steeredSchema.safeParse(answer).success, fallBackTo(false, isNotBug));
  }

  cancel(): void {
    this.#agent.notify('session/cancel', { sessionId: this.id }).catch(fallBackTo(undefined, isNotBug));
  }

  async #setUp(request: SessionRequest): Promise<void> {
    const { folder: cwd, earlierId, mode } = request;
    const agent = this.#agent;
    const { protocolVersion, agentCapabilities, _meta } = await agent.request('initialize', {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientInfo: { name: 'myco', version: manifest.version },
      clientCapabilities: {},
    });
    if (protocolVersion !== acp.PROTOCOL_VERSION) {
      const message = `It speaks version ${protocolVersion} of the protocol, and myco version ${acp.PROTOCOL_VERSION}.`;
      throw new MycoError('ConfigInvalid', message, { hint: 'Use a release of it that speaks that version.' });
    }
    this.canSteer = steerableSchema.safeParse(_meta).success;
    this.#takesImages = agentCapabilities?.promptCapabilities?.image ?? false;

    const [command, ...args] = this.channel.relayCommand;
    const place = { cwd, mcpServers: [{ name: MCP_SERVER_NAME, command, args, env: [] }], _meta: request.meta };
    const reloaded =
      earlierId === undefined ? undefined : await this.#reload({ sessionId: earlierId, ...place }, agentCapabilities);
    const openNew = (): Promise<acp.NewSessionResponse> => agent.request('session/new', place);
    const { sessionId, configOptions } = reloaded ?? (await openNew());
    this.id = sessionId;
    this.isReloaded = reloaded !== undefined;

    // A reload can reset the mode and the options, so they are set in every process.
    if (mode !== undefined)
      await agent.request('session/set_mode', { sessionId, modeId: mode }).catch(noSuchMode(mode));
    await chooseOptions(request, configOptions ?? [], async (configId, value) => {
      const choice: acp.SetSessionConfigOptionRequest = { sessionId, configId, value };
      return (await agent.request('session/set_config_option', choice)).configOptions;
    });
  }

  /** Resolves with undefined if the agent cannot reload a session, or has lost this one. */
  async #reload(
    request: acp.LoadSessionRequest,
    can: acp.AgentCapabilities = {},
  ): Promise<acp.NewSessionResponse | undefined> {
    if (!can.sessionCapabilities?.resume && !can.loadSession) return undefined;
    // A resume is quicker, since the agent does not replay the history.
    const answer = can.sessionCapabilities?.resume
      ? this.#agent.request('session/resume', request)
      : this.#agent.request('session/load', request);
    return answer.then((loaded) => ({ ...loaded, sessionId: request.sessionId }), fallBackTo(undefined, isRefusal));
  }

  /** Awaits `answer`. If the connection closes first, throws an `AgentExit` with the exit code and stderr, which say more. */
  async #orExit<T>(answer: Promise<T>): Promise<T> {
    try {
      return await answer;
    } catch (error) {
      if (isRefusal(error) || error instanceof MycoError) throw error;
      await this.channel.close();
      throw new AgentExit(await this.channel.ended, this.#isPrompted);
    }
  }

  /** An agent may join the texts of a prompt with nothing in between, so they are sent as one. */
  #blocksOf(content: Content): acp.ContentBlock[] {
    const images = content.flatMap((part) => (part.type === 'image' && this.#takesImages ? part : []));
    const message = { role: 'user' as const, content };
    const shown = this.#takesImages ? message : withImagesAs('[An image is left out.]', message);
    return [
      { type: 'text', text: textOf('content' in shown ? shown.content : []) },
      ...images.map(({ base64, mediaType }) => ({ type: 'image' as const, data: base64, mimeType: mediaType })),
    ];
  }
}

/** Claude Code ends a turn with an error when it reaches the budget that it was given. That is no crash. */
function endAtBudget(error: unknown): acp.PromptResponse {
  if (error instanceof acp.RequestError && /maximum budget|error_max_budget_usd/i.test(error.message))
    return { stopReason: 'max_turn_requests' };
  throw error;
}

function isRefusal(error: unknown): boolean {
  return error instanceof acp.RequestError;
}

function noSuchMode(mode: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof acp.RequestError)) throw error;
    const hint = 'Set `mode`, under its [agents] table in the config, to one that it has.';
    throw new MycoError('ConfigInvalid', `It refuses the mode "${mode}": ${error.message}`, { hint });
  };
}
