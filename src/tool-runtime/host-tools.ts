import type { Address } from '../core/address.ts';
import { fallBackTo, MycoError, toolFailure } from '../core/errors.ts';
import { isDiskFull, saysDiskIsFull } from '../core/full-disk.ts';
import { withImagesScaled } from '../core/scale-images.ts';
import { Git } from '../git/git.ts';
import { hasRoom, requireRoom } from '../hosts/disk-room.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { secondsAllowed, type HostToolApi } from '../tools/host-tool-contract.ts';
import { answerOf, failureNoteOf } from './command-output.ts';
import { Jobs } from './jobs.ts';
import { RunningCommands } from './running-commands.ts';
import type { Environments, ExecEnvironment } from './environments.ts';
import type { ToolCaller } from './caller.ts';
import type { Searches, SearchesDeps } from './search.ts';

const NEVER = new AbortController().signal;
const DISK_WAS_FULL =
  'The disk was full, and myco has waited for room. Check what this call left undone, and repeat it.';

/** Carries the calls of agents' tools to their hosts. An agent's processes outlast a restart of its worker, and end with its assignment. */
export class HostTools {
  /** Delivers the mail that says that a job or shell has ended. The supervisor sets it. */
  onMail: ((mail: Mail) => void) | undefined;
  readonly running = new RunningCommands();
  readonly #jobs = new Map<ToolCaller, Jobs>();
  #searches: Promise<Searches> | undefined;

  constructor(
    private readonly rollout: Rollout,
    private readonly environments: Environments,
    /** Runs `work` again after each fault of a host, until it passes. */
    private readonly outlast: (agent: Address, work: () => Promise<void>, signal: AbortSignal) => Promise<void>,
    private readonly searchDeps: SearchesDeps,
  ) {}

  jobsOf(agent: ToolCaller): Jobs['all'] {
    return this.#jobs.get(agent)?.all ?? new Map();
  }

  apiFor(agent: ToolCaller): HostToolApi {
    const { rollout, environments, searchDeps, running } = this;
    const jobs = this.#jobs.get(agent) ?? new Jobs(agent, rollout, (mail) => this.onMail?.(mail));
    this.#jobs.set(agent, jobs);
    const waitedForRoom = (environment: ExecEnvironment, signal = NEVER): Promise<boolean> =>
      this.#waitIfDiskIsFull(agent, environment, signal);
    return {
      async bash(request, signal) {
        const { command, shell, background, limits } = request;
        const environment = await (request.unconfined
          ? environments.openUnconfined(agent, request.host, signal)
          : environments.open(agent, request.host, signal));
        const watched = { api: environment.api, command };
        if (shell !== undefined)
          return running.track(agent.address, watched, (watchId) =>
            jobs.runInShell(environment, shell, { ...request, watchId }, signal),
          );
        if (background) return jobs.startJob(environment, request);
        const { api, folder: cwd, env, spillFolder } = environment;
        const timeoutSeconds = secondsAllowed(request);
        const launch = { ...limits, command, cwd, env, spillFolder, timeoutSeconds, owner: agent.address };
        const { output, ...exit } = await running.track(agent.address, watched, (watchId) =>
          api.shell({ ...launch, watchId }, signal),
        );
        const wasFull = saysDiskIsFull(output) && (await waitedForRoom(environment, signal));
        return answerOf(wasFull ? `${output}\n${DISK_WAS_FULL}` : output, failureNoteOf(exit, timeoutSeconds));
      },
      job: (request, signal) => jobs.act(request, signal),
      async foldersOn({ host: name }, signal) {
        const { folder, host } = await environments.open(agent, name, signal);
        return { folder, home: (await host.layout()).userHome };
      },
      async edit({ host: name, ...request }, signal) {
        const environment = await environments.open(agent, name, signal);
        const answer = await environment.api
          .edit({ ...request, within: environment.writeRoot }, signal)
          .catch(async (error: unknown) => {
            const wasFull = isDiskFull(error) && (await waitedForRoom(environment, signal));
            throw wasFull ? toolFailure(DISK_WAS_FULL) : error;
          });
        return { ...answer, content: await withImagesScaled(answer.content) };
      },
      search: async ({ host, ...request }, signal) => {
        const environment = await environments.open(agent, host, signal);
        // The search engine is slow to load, and most sessions never search.
        this.#searches ??= import('./search.ts').then((module) => new module.Searches(searchDeps));
        return (await this.#searches).answer(
          { ...environment, api: environment.searchApi ?? environment.api },
          request,
          signal,
        );
      },
      // The agent's host reads the page, so that the page sees that host's network and is confined by the agent's sandbox.
      async browse({ host, url, query = '', part = 1, scripts, screenshot = false, outputBytes }, signal) {
        const { api } = await environments.open(agent, host, signal);
        const settings = searchDeps.config.settings.browse;
        const backend = scripts || screenshot ? 'chromium' : settings.backend;
        const timeoutSeconds = settings.timeout_seconds;
        url ||= settings.search_url.replaceAll('%s', encodeURIComponent(query));
        return api.browse({ url, backend, screenshot, part, outputBytes, timeoutSeconds }, signal);
      },
    };
  }

  /** Git in the agent's folder. It runs in the sandbox of the agent that owns the folder, which may have changed git's config. */
  async gitOf(agent: ToolCaller): Promise<Git> {
    if (!agent.workFolder && agent.parent && !agent.hasOwnFolder) return this.gitOf(agent.parent);
    if (!agent.workFolder) {
      const hint = 'Its worktree can be read only while it works. `myco report` shows what it did.';
      throw new MycoError('UsageInvalid', `${agent.address} has no folder just now.`, { hint });
    }
    const { api, folder, env } = await this.environments.open(agent);
    return new Git(api, folder, env);
  }

  /** Ends the processes of an agent that is being cancelled, and may still have calls under way. */
  async stop(agent: ToolCaller): Promise<void> {
    // An external agent's worker ends its process, after asking it to stop, since it may report the turn's cost only then.
    if (agent.model?.externalAgent) return;
    this.#jobs.get(agent)?.abandon();
    await this.environments.endProcesses(agent);
  }

  release(agent: ToolCaller): Promise<void> {
    const unfinished = this.#jobs.get(agent)?.abandon() ?? [];
    if (unfinished.length > 0)
      this.rollout.warn(`${agent.address} has ended, so ${unfinished.join(', ')} was stopped unfinished.`);
    this.#jobs.delete(agent);
    return this.environments.release(agent);
  }

  /** For an agent of a plan, delays a call's result while the disk is full, so that the model spends nothing on working around that. */
  async #waitIfDiskIsFull(
    { address }: ToolCaller,
    { api, folder }: ExecEnvironment,
    signal: AbortSignal,
  ): Promise<boolean> {
    if (!this.rollout.state.isInPlan(address) || (await hasRoom(api, folder))) return false;
    // A cancel ends the wait, and the call still gets its result.
    await this.outlast(address, () => requireRoom(api, folder), signal).catch(fallBackTo(undefined));
    return true;
  }

  async close(): Promise<void> {
    await (await this.#searches)?.close();
  }
}
