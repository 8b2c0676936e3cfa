import { setTimeout as sleep } from 'node:timers/promises';
import { locate } from '../../config/locations.ts';
import { isWithin, parentOf, ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { resolveAddress } from '../../mailbox/addresses.ts';
import { readHeader } from '../../rollout/first-and-last.ts';
import { readHistory } from '../../rollout/history.ts';
import { replay } from '../../rollout/replay.ts';
import { SessionState } from '../../rollout/state.ts';
import { connectControl, isLive, notRunning, withControl, type ControlConnection, type Control } from './socket.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { findRef, summariesIn, summaryOf, type SessionSummary } from '../store.ts';
import { isEvent, subjectOf, type SessionEvent } from './events.ts';
import type { SessionQuery, Surroundings } from '../options.ts';
import { treeOf, type Tree } from './views.ts';

/** A follower reads the file, and so can never slow the session down. */
const FOLLOW_POLL_MS = 100;
const LONGEST_STEER = 256_000;

/** Reaches the controls of a session that goes on with no process here. Resolves with undefined if it is no such session. */
export type RemoteControl = <T>(ref: SessionRef, use: (control: Control) => Promise<T>) => Promise<T | undefined>;

export async function findHandle(
  { cwd = process.cwd(), env = process.env, session }: SessionQuery = {},
  visit?: RemoteControl,
): Promise<SessionHandle> {
  return new SessionHandle(await findRef(locate(cwd, env), session), visit);
}

export interface ListQuery extends Surroundings {
  /** Those of every project, and not only this one. */
  all?: boolean;
}

export function listSessions({ cwd = process.cwd(), env = process.env, all }: ListQuery = {}): Promise<
  SessionSummary[]
> {
  const { home, project } = locate(cwd, env);
  return summariesIn(home, all ? undefined : project);
}

/** A session as another process sees it. An agent is named by its address, or by the unambiguous end of one. */
export class SessionHandle {
  readonly id: string;
  readonly #folder: string;

  constructor(
    { id, folder }: SessionRef,
    private readonly visit?: RemoteControl,
  ) {
    this.id = id;
    this.#folder = folder;
  }

  /** From the session itself while it is live, and from its rollout afterwards. With `agent`, only its subtree. */
  async tree(agent = ROOT): Promise<Tree> {
    const tree = (await this.#reach((control) => control.tree())) ?? (await this.#endedTree());
    if (agent === ROOT) return tree;
    const top = resolveAddress(agent, new Map(tree.agents.map((view) => [view.path, view])));
    const agents = tree.agents.filter(({ path }) => isWithin(path, top));
    return { ...tree, agents, approvals: tree.approvals.filter((approval) => isWithin(approval.agent, top)) };
  }

  summary(): Promise<SessionSummary> {
    return summaryOf({ id: this.id, folder: this.#folder });
  }

  /** The events of one agent. With `follow`, they go on until it has ended, or the session has. */
  async *log(agent = ROOT, { follow = false } = {}): AsyncGenerator<SessionEvent> {
    const address = (await this.tree(agent)).agents[0]?.path;
    const state = new SessionState();
    let wasLive = follow;
    const mayGrow = async (): Promise<boolean> => {
      if (!wasLive || state.agents.get(address ?? '')?.outcome) return false;
      await sleep(FOLLOW_POLL_MS);
      wasLive = await isLive(this.#folder);
      return true;
    };
    for await (const [record] of replay(this.#folder, mayGrow)) {
      state.apply(record);
      if (!isEvent(record)) continue;
      const subject = subjectOf(record);
      // What is about no one in particular is the root's, and so are the tasks of its plan.
      const isTaskNews = record.type.startsWith('task.') && parentOf(subject ?? ROOT) === address;
      const isInBatch = record.type === 'check' && record.tasks?.includes(address ?? '');
      const facts = state.agents.get(address ?? '');
      const isCutOff = record.type.startsWith('session.') && facts !== undefined && !facts.outcome;
      if ((subject ?? ROOT) === address || isTaskNews || isInBatch || isCutOff) yield record;
    }
  }

  /** Resolves once the message is durable, with the agents that will read it. */
  async steer(agent: string, text: string, { interrupt = false } = {}): Promise<string[]> {
    if (!text.trim() || text.length > LONGEST_STEER) {
      const hint = 'Say what to do in up to 256,000 characters. For more, name a file.';
      throw new MycoError('UsageInvalid', `The message is ${text.trim() ? 'too long' : 'empty'}.`, { hint });
    }
    return this.#control((control) => control.steer({ agent, text, interrupt }));
  }

  /** These three act on a subtree, and resolve with the address of its top. */
  pause(agent = ROOT): Promise<string> {
    return this.#control((control) => control.pause({ agent, paused: true }));
  }

  unpause(agent = ROOT): Promise<string> {
    return this.#control((control) => control.pause({ agent, paused: false }));
  }

  /** Resolves once all of it has stopped. */
  cancel(agent = ROOT): Promise<string> {
    return this.#control((control) => control.cancel({ agent }));
  }

  /** Answers one request for approval, or with no id all that are waiting. Resolves with their ids. */
  answer(answer: { id?: string; allowed: boolean; reason?: string }): Promise<string[]> {
    return this.#control((control) => control.answer(answer));
  }

  /** For a viewer, which asks often and can do all that a chat can. */
  async connect(): Promise<ControlConnection> {
    return (await connectControl(this.#folder)) ?? notRunning(this.id);
  }

  async #control<T>(use: (control: Control) => Promise<T>): Promise<T> {
    return (await this.#reach(use)) ?? notRunning(this.id);
  }

  async #reach<T>(use: (control: Control) => Promise<T>): Promise<T | undefined> {
    const answer = await withControl(this.#folder, use);
    return answer ?? (readHeader(this.#folder)?.fleet && this.visit?.({ id: this.id, folder: this.#folder }, use));
  }

  async #endedTree(): Promise<Tree> {
    const { state } = await readHistory(this.#folder);
    return treeOf(this.id, state, false, state.lastTime);
  }
}
