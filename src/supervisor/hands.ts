import type { Content } from '../core/messages.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { BrowseRequest } from '../tools/browse-contract.ts';
import { secondsAllowed, type Answer, type Hands } from '../tools/hands-contract.ts';
import type { SearchRequest } from '../tools/search-contract.ts';
import { answerOf, troubleOf } from './endings.ts';
import { Jobs } from './jobs.ts';
import type { Places, Stand } from './places.ts';
import type { Member } from './roster.ts';

export interface Eyes {
  search(stand: Stand, request: SearchRequest, signal?: AbortSignal): Promise<Answer>;
  browse(stand: Stand, request: BrowseRequest, signal?: AbortSignal): Promise<Content>;
}

/** Carries the calls of agents' tools to their hosts. What an agent starts outlasts a restart of it, and ends when it does. */
export class AllHands {
  readonly #jobs = new Map<Member, Jobs>();

  constructor(
    private readonly places: Places,
    private readonly eyes: Eyes,
    private readonly rollout: Rollout,
    private readonly deliver: (mail: Mail) => void,
  ) {}

  of(member: Member): Hands {
    const { places, eyes } = this;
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
      search: async ({ host, ...request }, signal) =>
        eyes.search(await places.standOf(member, host, signal), request, signal),
      browse: async ({ host, ...request }, signal) =>
        eyes.browse(await places.standOf(member, host, signal), request, signal),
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
