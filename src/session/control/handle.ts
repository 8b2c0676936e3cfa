import { setTimeout as sleep } from 'node:timers/promises';
import { chosenModel } from '../../config/agent-choice.ts';
import { locate } from '../../config/locations.ts';
import { isWithin, parentOf, ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { resolveAddress } from '../../mailbox/addresses.ts';
import { readHeader } from '../../rollout/header-and-ending.ts';
import { readHistory } from '../../rollout/history.ts';
import { replay } from '../../rollout/replay.ts';
import { SessionFold } from '../../rollout/state.ts';
import { connectControl, isLive, notRunning, withControl, type ControlConnection, type Control } from './socket.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { findSessionRef, listSummaries, readSessionSummary, type SessionSummary } from '../store.ts';
import { isEvent, subjectOf, type SessionEvent } from './events.ts';
import type { SessionQuery, Surroundings } from '../options.ts';
import { treeOf, type Tree } from './views.ts';

/** `log` follows by polling the rollout file, so it can never slow the session down. */
const FOLLOW_POLL_MS = 100;
const LONGEST_STEER = 256_000;

/** Calls the controls of a fleet run that no local process is following. Resolves with undefined if the run has ended. */
export type RemoteControl = <T>(ref: SessionRef, use: (control: Control) => Promise<T>) => Promise<T | undefined>;

export async function findHandle(
  { cwd = process.cwd(), env = process.env, session }: SessionQuery = {},
  remote?: RemoteControl,
): Promise<SessionHandle> {
  return new SessionHandle(await findSessionRef(locate(cwd, env), session), remote);
}

export interface ListQuery extends Surroundings {
  /** Lists the sessions of every project. */
  all?: boolean;
}

export function listSessions(query: ListQuery = {}): Promise<SessionSummary[]> {
  const { cwd = process.cwd(), env = process.env, all } = query;
  const { home, project } = locate(cwd, env);
  return listSummaries(home, all ? undefined : project);
}

/** A session as another process sees it. An agent is named by its address, or by the unambiguous end of one. */
export class SessionHandle {
  readonly id: string;
  readonly #ref: SessionRef;

  constructor(
    ref: SessionRef,
    private readonly remote?: RemoteControl,
  ) {
    this.id = ref.id;
    this.#ref = ref;
  }

  /** Asks the session while it is live, and reads its rollout afterwards. With `agent`, gives only that agent's subtree. */
  async tree(agent = ROOT): Promise<Tree> {
    const tree = (await this.#reach((control) => control.tree())) ?? (await this.#endedTree());
    if (agent === ROOT) return tree;
    const top = resolveAddress(agent, new Map(tree.agents.map((view) => [view.path, view])));
    const agents = tree.agents.filter(({ path }) => isWithin(path, top));
    return { ...tree, agents, approvals: tree.approvals.filter((approval) => isWithin(approval.agent, top)) };
  }

  summary(): Promise<SessionSummary> {
    return readSessionSummary(this.#ref);
  }

  /** The events of one agent. With `follow`, new events keep coming until the agent or the session has ended. */
  async *log(agent = ROOT, { follow = false } = {}): AsyncGenerator<SessionEvent> {
    const address = (await this.tree(agent)).agents[0]?.path;
    const state = new SessionFold();
    let wasLive = follow;
    const mayGrow = async (): Promise<boolean> => {
      if (!wasLive || state.agents.get(address ?? '')?.outcome) return false;
      await sleep(FOLLOW_POLL_MS);
      wasLive = await isLive(this.#ref.folder);
      return true;
    };
    for await (const [record] of replay(this.#ref.folder, mayGrow)) {
      state.apply(record);
      if (!isEvent(record)) continue;
      const subject = subjectOf(record);
      // An event with no subject belongs to the root, and a task's events belong also to the agent that runs its plan.
      const isOfOwnTask = record.type.startsWith('task.') && parentOf(subject ?? ROOT) === address;
      const isInBatch = record.type === 'check' && record.tasks?.includes(address ?? '');
      const facts = state.agents.get(address ?? '');
      const isOfSession = record.type.startsWith('session.') || record.type.startsWith('outage.');
      const isCutOff = isOfSession && facts !== undefined && !facts.outcome;
      if ((subject ?? ROOT) === address || isOfOwnTask || isInBatch || isCutOff) yield record;
    }
  }

  /** Sends a message to an agent. Resolves once the message is durable, with the agents that will read it. */
  async steer(agent: string, text: string, { interrupt = false } = {}): Promise<string[]> {
    if (!text.trim() || text.length > LONGEST_STEER) {
      const hint = 'Say what to do in up to 256,000 characters. For more, name a file.';
      throw new MycoError('UsageInvalid', `The message is ${text.trim() ? 'too long' : 'empty'}.`, { hint });
    }
    return this.#control((control) => control.steer({ agent, text, interrupt }));
  }

  /** Pauses an agent and its descendants, and resolves with the agent's address. */
  pause(agent = ROOT): Promise<string> {
    return this.#control((control) => control.pause({ agent, paused: true }));
  }

  unpause(agent = ROOT): Promise<string> {
    return this.#control((control) => control.pause({ agent, paused: false }));
  }

  /** Cancels an agent and its descendants, and resolves with the agent's address once they have all stopped. */
  cancel(agent = ROOT): Promise<string> {
    return this.#control((control) => control.cancel({ agent }));
  }

  /** Opens failed tasks of a live run again, with those that were skipped for them. Resolves with the ids of all of them. */
  retry({ agent, ...request }: Parameters<Control['retry']>[0] & { agent?: string } = {}): Promise<string[]> {
    return this.#control((control) => control.retry({ ...request, model: chosenModel({ agent, ...request }) }));
  }

  /**
   * Answers one request for approval, or with no id all that are waiting, and resolves with their ids. With `always`, the
   * command prefix that a request offers is allowed for good.
   */
  answer(answer: { id?: string; allowed: boolean; reason?: string; always?: boolean }): Promise<string[]> {
    return this.#control((control) => control.answer(answer));
  }

  /** Opens a lasting connection for a viewer, which polls often and has all of a chat's controls. */
  async connect(): Promise<ControlConnection> {
    return (await connectControl(this.#ref.folder)) ?? notRunning(this.id);
  }

  async #control<T>(use: (control: Control) => Promise<T>): Promise<T> {
    return (await this.#reach(use)) ?? notRunning(this.id);
  }

  async #reach<T>(use: (control: Control) => Promise<T>): Promise<T | undefined> {
    const answer = await withControl(this.#ref.folder, use);
    return answer ?? (readHeader(this.#ref.folder)?.fleet && this.remote?.(this.#ref, use));
  }

  async #endedTree(): Promise<Tree> {
    const { state } = await readHistory(this.#ref.folder);
    return treeOf(this.id, state, false, state.lastTime);
  }
}
