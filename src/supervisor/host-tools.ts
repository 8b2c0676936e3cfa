import type { Content } from '../core/messages.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { BrowseRequest } from '../tools/browse-contract.ts';
import { secondsAllowed, type Answer, type HostToolApi } from '../tools/host-tool-contract.ts';
import type { SearchRequest } from '../tools/search-contract.ts';
import { answerOf, troubleOf } from './command-output.ts';
import { Jobs } from './jobs.ts';
import type { Environments, ExecEnvironment } from './environments.ts';
import type { LiveAgent } from './registry.ts';

export interface Eyes {
  search(environment: ExecEnvironment, request: SearchRequest, signal?: AbortSignal): Promise<Answer>;
  browse(environment: ExecEnvironment, request: BrowseRequest, signal?: AbortSignal): Promise<Content>;
}

/** Carries the calls of agents' tools to their hosts. What an agent starts outlasts a restart of it, and ends when it does. */
export class HostTools {
  readonly #jobs = new Map<LiveAgent, Jobs>();

  constructor(
    private readonly places: Environments,
    private readonly eyes: Eyes,
    private readonly rollout: Rollout,
    private readonly deliver: (mail: Mail) => void,
  ) {}

  of(agent: LiveAgent): HostToolApi {
    const { places, eyes } = this;
    const jobs = this.#jobs.get(agent) ?? new Jobs(agent, this.rollout, this.deliver);
    this.#jobs.set(agent, jobs);
    return {
      async bash(request, signal) {
        const { command, shell, background, limits } = request;
        const environment = await places.standOf(agent, request.host, signal);
        if (shell !== undefined) return jobs.runInShell(environment, shell, request, signal);
        if (background) return jobs.startJob(environment, request);
        const { api, folder: cwd, env, spillFolder } = environment;
        const timeoutSeconds = secondsAllowed(request);
        const launch = { ...limits, command, cwd, env, spillFolder, timeoutSeconds, owner: agent.address };
        const { output, ...exit } = await api.shell(launch, signal);
        return answerOf(output, troubleOf(exit, timeoutSeconds));
      },
      job: (request, signal) => jobs.act(request, signal),
      folderOn: async ({ host }, signal) => (await places.standOf(agent, host, signal)).folder,
      async edit({ host: name, ...request }, signal) {
        const { api, writeRoot } = await places.standOf(agent, name, signal);
        return api.edit({ ...request, within: writeRoot }, signal);
      },
      search: async ({ host, ...request }, signal) =>
        eyes.search(await places.standOf(agent, host, signal), request, signal),
      browse: async ({ host, ...request }, signal) =>
        eyes.browse(await places.standOf(agent, host, signal), request, signal),
    };
  }

  /** For an agent that is being cancelled, and may yet have calls under way. */
  stop(agent: LiveAgent): Promise<void> {
    this.#jobs.get(agent)?.abandon();
    return this.places.endProcesses(agent);
  }

  release(agent: LiveAgent): Promise<void> {
    const unfinished = this.#jobs.get(agent)?.abandon() ?? [];
    if (unfinished.length > 0)
      this.rollout.warn(`${agent.address} has ended, so ${unfinished.join(', ')} was stopped unfinished.`);
    this.#jobs.delete(agent);
    agent.jobs.clear();
    return this.places.vacate(agent);
  }
}
