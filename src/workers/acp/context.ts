import type { RequestPermissionRequest, RequestPermissionResponse } from '@agentclientprotocol/sdk/unstable';
import { Transcript } from '../../actors/transcript.ts';
import type { AgentProfile } from '../../config/agent-profiles.ts';
import type { Config } from '../../config/config.ts';
import { MYCO } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { callsOf } from '../../core/messages.ts';
import type { Outcome } from '../../core/outcome.ts';
import type { ExternalAgentLimits } from '../../limits/external-agent-limits.ts';
import type { Model } from '../../models/model.ts';
import type { AgentFacts } from '../../rollout/agent-facts.ts';
import type { AgentEntry, EntryOf } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { ContextUpdater } from '../../tool-runtime/context-updates.ts';
import type { Environments } from '../../tool-runtime/environments.ts';
import type { Hooks } from '../../tool-runtime/hooks.ts';
import type { ApprovalPolicy } from '../../tools/approval-policy.ts';
import type { DelegationApi } from '../../tools/delegation-contract.ts';
import type { WorkerAgent, WorkerPort, WorkerSpec } from '../worker.ts';

export interface AcpDeps {
  config: Config;
  policy: ApprovalPolicy;
  rollout: Rollout;
  environments: Environments;
  contextUpdater: ContextUpdater;
  hooks: Hooks;
  limits: ExternalAgentLimits;
  delegationApi: (agent: WorkerAgent) => DelegationApi;
  /** The most of a tool's output that is recorded. */
  outputBytes: number;
}

export type Prompt = EntryOf<'prompt'>;

/** What the other parts of the worker tell the turn under way, and ask of it. */
export interface TurnUnderWay {
  /** The agent has sent something. */
  noteSign(): void;
  /** The agent has said when its allowance is renewed. */
  noteLimit(resetAt: number): void;
  /** The agent has shown that its model answers, and that it has read its prompts. */
  noteWork(): void;
  /** Looks for a reason to steer the turn, or to end it between two tool calls. */
  look(): void;
  answerPermission(request: RequestPermissionRequest): Promise<RequestPermissionResponse>;
}

/** The state that the parts of an ACP worker share. */
export class AcpContext {
  readonly transcript: Transcript;
  readonly model: Model;
  readonly profile: AgentProfile;
  /** Prompts that are on record, and that the external agent is not known to have got. */
  unsent: Prompt[];
  /** The agent's report, unless mail has come since. */
  report: Outcome | undefined;
  /** Whether the agent's last call was its report, so that it is about to end its turn by itself. */
  hasJustReported = false;
  turn: TurnUnderWay | undefined;
  #readingMail = Promise.resolve();

  constructor(
    readonly agent: WorkerAgent,
    readonly spec: WorkerSpec,
    readonly port: WorkerPort,
    readonly deps: AcpDeps,
  ) {
    const { model } = agent;
    if (!model?.externalAgent) throw new MycoError('Internal', `${agent.address} has no external agent to run.`);
    this.model = model;
    this.profile = model.externalAgent.profile;
    this.transcript = Transcript.replay(spec);
    this.unsent = promptsInDoubt(spec);
  }

  get facts(): AgentFacts {
    return this.deps.rollout.state.agent(this.agent.address);
  }

  /** Whether this worker takes over from one that crashed, or was stopped with its session. */
  get isRestarted(): boolean {
    return this.spec.resumesFrom !== undefined;
  }

  async record(entry: AgentEntry): Promise<void> {
    this.apply((await this.port.record(entry)) ?? entry);
  }

  /** Takes in an entry that is on record. */
  apply(entry: AgentEntry): void {
    this.transcript.apply(entry);
    if (entry.type === 'tool.result' && entry.outcome) [this.report, this.hasJustReported] = [entry.outcome, true];
    if (entry.type === 'tool.intent' || entry.type === 'prompt') this.hasJustReported = false;
    if (entry.type !== 'prompt') return;
    this.unsent.push(entry);
    this.report = undefined;
  }

  /** Puts prompts first in `unsent`. Like new mail, they void a report. */
  sendAgain(prompts: Prompt[]): void {
    this.unsent.unshift(...prompts);
    if (prompts.length > 0) [this.report, this.hasJustReported] = [undefined, false];
  }

  /** Adds the unread mail to `unsent`, in the middle of a turn. */
  readMail(): Promise<void> {
    return (this.#readingMail = this.port.readMail({ finishing: false }).then(({ prompts }) => {
      for (const prompt of prompts) this.apply(prompt);
    }));
  }

  /** Whether mail has left the mailbox, and is not known to have reached the agent. */
  async hasMailOnTheWay(): Promise<boolean> {
    await this.#readingMail;
    return this.unsent.length > 0;
  }
}

/** Whether the prompt has a message from the user or from another agent. */
export function hasMessage({ sources = [] }: Prompt): boolean {
  return sources.some(({ from, kind }) => from !== MYCO && kind === 'message');
}

export function endsTurn(entry: AgentEntry): entry is EntryOf<'reply'> {
  return entry.type === 'reply' && entry.stop === 'complete' && callsOf(entry).length === 0;
}

/**
 * The recorded prompts that a new worker must send to the external agent: those that no reply follows, and the messages of a turn
 * that a crash cut off, which the agent may only have queued.
 */
function promptsInDoubt({ history, resumesFrom = history.length }: WorkerSpec): Prompt[] {
  const lastReply = history.findLastIndex(({ type }) => type === 'reply');
  const cutOffFrom = Math.max(resumesFrom, history.findLastIndex(endsTurn));
  return history.flatMap((entry, index) =>
    entry.type === 'prompt' && (index > lastReply || (index >= cutOffFrom && hasMessage(entry))) ? entry : [],
  );
}
