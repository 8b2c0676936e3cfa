import { MYCO, type Address } from '../core/address.ts';
import { startOf } from '../core/cuts.ts';
import { expectedMessage, MycoError, toolFailure } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { Mail } from '../mailbox/envelope.ts';
import { putNotice } from '../mailbox/mailboxes.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { secondsAllowed, type Answer, type BashRequest, type JobRequest } from '../tools/host-tool-contract.ts';
import { jobEndText, jobAnswer, shellAnswer } from './command-output.ts';
import type { ExecEnvironment } from './environments.ts';
import { hostOf, type ToolCaller } from './caller.ts';

/** How many jobs and shells one agent may have at once. */
const MOST_ALIVE = 32;

interface Entry {
  api: HostApi;
  /** The name by which the host knows the job or shell. */
  name: { owner: string; id: string };
  started: Promise<void>;
  hasEnded: boolean;
  /** Set if the job runs outside the sandbox. It then takes no input, since the user approved only its command. */
  isUnconfined?: boolean;
  /** True while a background command runs whose end is to be mailed to the agent. */
  isAwaited: boolean;
}

/** One agent's background jobs and named shells, for as long as its worker runs. */
export class Jobs {
  readonly #entries = new Map<string, Entry>();

  constructor(
    private readonly agent: ToolCaller,
    private readonly rollout: Rollout,
    private readonly deliver: (mail: Mail) => void,
  ) {}

  /** Every job and shell that the agent has started, by id. */
  get all(): ReadonlyMap<string, { readonly isAwaited: boolean }> {
    return this.#entries;
  }

  async startJob(environment: ExecEnvironment, request: BashRequest): Promise<Answer> {
    const { command, timeout_seconds: limit } = request;
    const id = `job-${this.rollout.state.agent(this.agent.address).jobCount + 1}`;
    const entry = this.#start(id, environment, request, { command, timeoutSeconds: limit && secondsAllowed(request) });
    entry.isUnconfined = request.unconfined;
    await entry.started;
    const ended = entry.api.awaitJob(entry.name).finally(() => this.#end(entry));
    const words = ended.then(({ tail, ...exit }) => jobEndText(id, command, exit, tail));
    return this.#mailWhenDone(entry, words);
  }

  async runInShell(
    environment: ExecEnvironment,
    shell: string,
    request: BashRequest & { watchId?: string },
    signal?: AbortSignal,
  ): Promise<Answer> {
    const { command, background, watchId } = request;
    if (/^job-\d+$|@/.test(shell)) throw toolFailure(`"${shell}" cannot be the name of a shell.`);
    const id = environment.host.name === hostOf(this.agent) ? shell : `${shell}@${environment.host.name}`;
    const known = this.#entries.get(id);
    const entry = known && !known.hasEnded ? known : this.#startShell(id, environment, request);
    await entry.started;
    if (entry.isAwaited)
      throw toolFailure(`${id} is running a command in the background. Wait for it, or use another shell.`);

    const waitSeconds = background && request.timeout_seconds === undefined ? undefined : secondsAllowed(request);
    const entered = entry.api
      .enter({ ...entry.name, command, waitSeconds, background, watchId }, background ? undefined : signal)
      .then((update) => {
        if (update.state === 'ended') this.#end(entry);
        return update;
      });
    if (!background) return shellAnswer(await entered, secondsAllowed(request));
    const words = entered.then(({ exit, output }) =>
      exit ? jobEndText(id, command, exit, output) : `${id} had ended, so \`${command}\` was not run.`,
    );
    return this.#mailWhenDone(entry, words);
  }

  async act({ id: wanted, action, input }: JobRequest, signal?: AbortSignal): Promise<Answer> {
    const entry = this.#find(wanted);
    const { api, name } = entry;
    await entry.started;
    if (action === 'read') return jobAnswer(name.id, await api.readJob(name, signal));
    if (action === 'write') {
      if (input === undefined) throw toolFailure('write needs `input`.');
      if (entry.isUnconfined) throw toolFailure(`${name.id} runs outside the sandbox, so it takes no input.`);
      return jobAnswer(name.id, await api.writeJob({ ...name, input }, signal));
    }
    this.#stopAwaiting(entry);
    this.#end(entry);
    return jobAnswer(name.id, await api.stopJob(name, signal));
  }

  /** Stops all mail about jobs, for an agent that is ending. Returns the ids of the background commands that were still running. */
  abandon(): string[] {
    const unfinished = [...this.#entries.values()].filter((entry) => this.#stopAwaiting(entry));
    for (const entry of this.#entries.values()) this.#end(entry);
    return unfinished.map(({ name }) => name.id);
  }

  #startShell(id: string, environment: ExecEnvironment, request: BashRequest): Entry {
    const entry = this.#start(id, environment, request, {});
    const watch = async (): Promise<void> => {
      const how = await entry.api.awaitJob(entry.name).then(() => 'It has exited.', expectedMessage);
      if (!entry.hasEnded && !entry.isAwaited)
        this.#mail('notice', `Your shell ${id} is gone, with its folder and variables. ${how}`);
      this.#end(entry);
    };
    // oxlint-disable-next-line myco/no-blind-catch -- the call that started the shell gets the error.
    entry.started.then(watch, () => undefined);
    return entry;
  }

  #start(
    id: string,
    environment: ExecEnvironment,
    { limits }: BashRequest,
    what: { command?: string; timeoutSeconds?: number },
  ): Entry {
    const { api, host, folder: cwd, env, spillFolder } = environment;
    const { address: agent } = this.agent;
    if (this.rollout.state.agent(agent).jobs.size >= MOST_ALIVE)
      throw new MycoError('LimitReached', `You have ${MOST_ALIVE} jobs and shells already. Stop one first.`);
    const name = { owner: agent, id };
    const kind = what.command === undefined ? 'shell' : 'job';
    const started = this.rollout
      .append({
        type: 'job.started',
        agent,
        id,
        host: host.name,
        kind,
        command: what.command && startOf(what.command, 200),
      })
      .then(() => api.startJob({ ...name, ...what, cwd, env, outputBytes: limits.outputBytes, spillFolder }));
    const entry = { api, name, started, hasEnded: false, isAwaited: false };
    // oxlint-disable-next-line myco/no-blind-catch -- the call that started the job gets the error.
    started.catch(() => this.#end(entry));
    this.#entries.set(id, entry);
    return entry;
  }

  #mailWhenDone(entry: Entry, words: Promise<string>): Answer {
    const { id } = entry.name;
    entry.isAwaited = true;
    void words
      .catch((error: unknown) => `${id} is lost, and how it ended is not known. ${expectedMessage(error)}`)
      .then((message) => this.#stopAwaiting(entry) && this.#mail('message', message));
    const started = `Started ${id} in the background. Its end comes as mail, which \`wait\` waits for. It is killed if you finish first.`;
    return { words: started, isError: false };
  }

  /** Marks the job's end as not to be mailed. Returns whether it was to be. */
  #stopAwaiting(entry: Entry): boolean {
    const { isAwaited } = entry;
    entry.isAwaited = false;
    return isAwaited;
  }

  #end(entry: Entry): void {
    if (!entry.hasEnded) this.rollout.appendNoWait({ type: 'job.ended', agent: this.agent.address, id: entry.name.id });
    entry.hasEnded = true;
  }

  #mail(kind: Mail['kind'], words: string): void {
    this.deliver({ to: this.agent.address, from: MYCO, kind, content: text(words) });
  }

  /** Finds a job or shell by id. A shell's `@host` may be left out, unless shells on several hosts share the name. */
  #find(wanted: string): Entry {
    const ids = [...this.#entries.keys()];
    const [onOtherHost, ...others] = ids.filter((id) => id.startsWith(`${wanted}@`));
    const fullId = onOtherHost && others.length === 0 ? onOtherHost : `job-${wanted}`;
    const entry = this.#entries.get(wanted) ?? this.#entries.get(fullId);
    if (entry) return entry;
    const yours = ids.length > 0 ? ` Yours are ${ids.join(', ')}.` : '';
    throw toolFailure(`You have no job or shell "${wanted}".${yours}`);
  }
}

/** Tells an agent of a resumed session that its jobs and shells died with the last run, and records their ends. */
export async function endLostJobs(rollout: Rollout, agent: Address): Promise<void> {
  const ids = [...rollout.state.agent(agent).jobs.keys()];
  const words = `The session was stopped and resumed, so these shells and jobs of yours are gone: ${ids.join(', ')}. Start again those that you need.`;
  const told = putNotice(rollout, agent, words);
  for (const id of ids) rollout.appendNoWait({ type: 'job.ended', agent, id });
  await told;
}
