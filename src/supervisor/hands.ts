import type { Mail } from '../mailbox/envelope.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { secondsAllowed, type Hands } from '../tools/hands-contract.ts';
import { answerOf, troubleOf } from './endings.ts';
import { Jobs } from './jobs.ts';
import type { Places } from './places.ts';
import type { Member } from './roster.ts';

/** Carries the calls of agents' tools to their hosts. What an agent starts outlasts a restart of it, and ends when it does. */
export class AllHands {
  readonly #jobs = new Map<Member, Jobs>();

  constructor(
    private readonly places: Places,
    private readonly rollout: Rollout,
    private readonly deliver: (mail: Mail) => void,
  ) {}

  of(member: Member): Hands {
    const { places } = this;
    const jobs = this.#jobs.get(member) ?? new Jobs(member, this.rollout, this.deliver);
    this.#jobs.set(member, jobs);
    return {
      async bash(request, signal) {
        const { command, shell, background, limits } = request;
        const stand = await places.standOf(member, request.host, signal);
        if (shell !== undefined) return jobs.runInShell(stand, shell, request, signal);
        if (background) return jobs.startJob(stand, request);
        const { host, folder: cwd, env, spillFolder } = stand;
        const timeoutSeconds = secondsAllowed(request);
        const launch = { ...limits, command, cwd, env, spillFolder, timeoutSeconds, owner: member.address };
        const { output, ...exit } = await host.shell(launch, signal);
        return answerOf(output, troubleOf(exit, timeoutSeconds));
      },
      job: (request, signal) => jobs.act(request, signal),
      folderOn: async ({ host }, signal) => (await places.standOf(member, host, signal)).folder,
      async edit({ host: name, ...request }, signal) {
        const { host, writeRoot } = await places.standOf(member, name, signal);
        return host.edit({ ...request, within: writeRoot }, signal);
      },
    };
  }

  /** For an agent that is being cancelled, and may yet have calls under way. */
  stop(member: Member): Promise<void> {
    this.#jobs.get(member)?.abandon();
    return this.places.endProcesses(member);
  }

  release(member: Member): Promise<void> {
    const unfinished = this.#jobs.get(member)?.abandon() ?? [];
    if (unfinished.length > 0)
      this.rollout.warn(`${member.address} has ended, so ${unfinished.join(', ')} was stopped unfinished.`);
    this.#jobs.delete(member);
    member.jobs.clear();
    return this.places.vacate(member);
  }
}
