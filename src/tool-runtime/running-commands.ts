import { randomUUID } from 'node:crypto';
import type { Address } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import type { CommandSoFar } from '../core/messages.ts';
import type { HostApi } from '../hosts/protocol.ts';

interface RunningCommand extends CommandSoFar {
  api: Pick<HostApi, 'peekOutput'>;
  watchId: string;
  /** Set while a `peekOutput` call is unanswered, so that such calls do not pile up on a slow link. */
  isAsked: boolean;
}

/** The commands that agents are waiting for. Their output leaves a host only while a viewer asks for it. */
export class RunningCommands {
  readonly #byAgent = new Map<Address, Set<RunningCommand>>();

  /** Lists a command as running until `run` settles. `run` must pass `watchId` to the host, along with the command. */
  async track<Result>(
    agent: Address,
    { api, command }: Pick<RunningCommand, 'api' | 'command'>,
    run: (watchId: string) => Promise<Result>,
  ): Promise<Result> {
    const running = { api, command, output: '', watchId: randomUUID(), isAsked: false };
    const all = this.#byAgent.get(agent) ?? new Set();
    this.#byAgent.set(agent, all.add(running));
    try {
      return await run(running.watchId);
    } finally {
      all.delete(running);
      if (all.size === 0) this.#byAgent.delete(agent);
    }
  }

  /** Returns the last known output of the agent's commands, and refreshes it in the background, so a viewer never waits for a host. */
  peek(agent: Address): CommandSoFar[] {
    return [...(this.#byAgent.get(agent) ?? [])].map((running) => {
      if (!running.isAsked) void refresh(running);
      return { command: running.command, output: running.output };
    });
  }
}

async function refresh(running: RunningCommand): Promise<void> {
  running.isAsked = true;
  // The `myco host` of an older release has no such call, and is not asked again.
  const tail = await running.api.peekOutput({ watchId: running.watchId }).catch(fallBackTo(undefined));
  running.output = tail ?? running.output;
  running.isAsked = tail === undefined;
}
