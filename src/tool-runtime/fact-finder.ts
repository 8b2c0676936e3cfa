import type { Locations } from '../config/locations.ts';
import type { Settings } from '../config/schema.ts';
import type { SeenStamps } from '../context/context-update.ts';
import { describeGitState } from '../context/git-state.ts';
import { trackedFilesUnder } from '../context/list-files.ts';
import { describeLayout } from '../context/project-layout.ts';
import { limitFacts, hasSeen, type AgentLimits, type PromptFact } from '../context/surroundings.ts';
import { waitAtMost } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { getOrCreate } from '../core/maps.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { LOCAL, type Host } from '../hosts/host.ts';
import { describeSystem } from '../hosts/program/system.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import { hostOf, isToBeConfined, mayWrite, resolveWorkFolder, type ToolCaller } from './caller.ts';

/** How long an agent's first request waits for `git status`, which can be slow in a huge checkout. */
const GIT_STATE_WAIT_MS = 5000;

export interface FactFinderDeps {
  settings: Settings;
  locations: Locations;
  env: NodeJS.ProcessEnv;
  hostPool: HostPool;
  sandbox: Sandbox;
  limitsOf: (agent: Address) => AgentLimits;
}

/** Finds the facts about an agent's surroundings. What costs a process or a round trip is found once for a session. */
export class FactFinder {
  readonly #layouts = new Map<string, Promise<string>>();
  readonly #systems = new Map([[LOCAL, describeSystem()]]);

  constructor(private readonly deps: FactFinderDeps) {}

  async factsOf(agent: ToolCaller, seenStamps: SeenStamps): Promise<PromptFact[]> {
    const host = this.deps.hostPool.get(hostOf(agent));
    const [layout, sandbox, system, git] = await Promise.all([
      hasSeen(seenStamps, 'layout') ? '' : this.#layoutOf(agent, host),
      this.#sandboxOf(agent, host),
      this.#systemOf(host),
      agent.parent || hasSeen(seenStamps, 'git') ? '' : this.#gitStateOf(agent),
    ]);
    return [
      { name: 'layout', text: layout, isShared: true },
      { name: 'sandbox', text: sandbox, isShared: true },
      { name: 'date', text: `Today is ${today()}.` },
      { name: 'system', text: system && `The system is ${system}.` },
      { name: 'git', text: git },
      ...limitFacts(this.deps.limitsOf(agent.address)),
    ];
  }

  /** An outline of the agent's files. All worktrees get that of the user's checkout, so that their prompts share the provider's cache. */
  async #layoutOf(agent: ToolCaller, host: Host): Promise<string> {
    const { locations, env } = this.deps;
    const { folder, writeRoot } = resolveWorkFolder(agent).workFolder;
    if (!writeRoot && host.name !== LOCAL) return '';
    const source = writeRoot ? locations.project : folder;
    return getOrCreate(this.#layouts, source, async () => {
      const layout = describeLayout(await trackedFilesUnder(source, env));
      return layout ? `Files, as the session began:\n${layout}` : 'There were no files as the session began.';
    });
  }

  async #sandboxOf(agent: ToolCaller, host: Host): Promise<string> {
    const { sandbox, settings } = this.deps;
    const { mode, network, writable } = settings.sandbox;
    if (!isToBeConfined(agent, mode) || host.isDown || !(await host.whileUp(sandbox.confines(host)))) return '';
    const places = mayWrite(agent)
      ? [agent.isChatRoot ? 'the project' : 'your folder', ...writable, "package managers' caches", '$TMPDIR']
      : ['$TMPDIR'];
    const hosts = Array.isArray(network) ? ` for only [${network.join(', ')}]` : '';
    return `Your sandboxed commands can write only to ${places.join(', ')}; they have ${network ? 'the' : 'no'} network${hosts}, and no credentials.`;
  }

  async #systemOf(host: Host): Promise<string> {
    const survey = this.#systems.has(host.name) || host.isDown ? undefined : await host.whileUp(host.api.survey());
    if (survey) this.#systems.set(host.name, survey.system ?? '');
    return this.#systems.get(host.name) ?? '';
  }

  async #gitStateOf(agent: ToolCaller): Promise<string> {
    const { folder, writeRoot } = resolveWorkFolder(agent).workFolder;
    // git never runs unconfined in a worktree, whose config its agent can change.
    if (writeRoot) return '';
    let state = '`git status` is slow here.';
    const described = describeGitState(gitWithoutHost(folder, this.deps.env).withoutHooks()).then(
      (text) => (state = text),
    );
    await waitAtMost(GIT_STATE_WAIT_MS, described);
    return state || 'The folder is not in a git repository.';
  }
}

/** The local date, as YYYY-MM-DD. */
function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
