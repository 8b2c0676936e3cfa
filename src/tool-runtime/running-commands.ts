import { randomUUID } from 'node:crypto';
import type { Address } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import type { CommandSoFar } from '../core/messages.ts';
import type { HostApi } from '../hosts/protocol.ts';

interface RunningCommand extends CommandSoFar {
  api: Pick<HostApi, 'peekOutput'>;
  watchId: string;
  /** Set while the host has yet to answer, so that a slow link has one question at a time. */
  isAsked: boolean;
}

/** The commands that agents are waiting for. Their output leaves a host only while a viewer asks for it. */
export class RunningCommands {
  readonly #byAgent = new Map<Address, Set<RunningCommand>>();

  /** `run` passes the id to the host, along with the command. */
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

  /** Gives what the hosts last said, and asks them again. So a viewer never waits for a host. */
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
