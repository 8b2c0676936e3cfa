import type { Logger } from 'pino';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { AgentState } from '../core/outcome.ts';
import type { Redact } from '../core/secrets.ts';
import { shortened } from '../core/text.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { RequestStep } from '../limits/requests.ts';
import type { SessionEvent } from './control/events.ts';

const LONGEST_COMMAND = 200;
const LONGEST_REMINDER_GAP_MS = 8 * 3600 * 1000;

const WAITS: Partial<Record<AgentState, string>> = {
  queued: 'wait for a slot',
  'await-approval': 'wait for approval',
  waiting: 'wait for mail or children',
  paused: 'pause',
};

const REQUEST_STEPS: Partial<Record<RequestStep, string>> = {
  budget: 'wait for the budget',
  'rate-limiter': 'wait for the rate limiter',
  sent: 'model request',
  started: 'model reply',
};

/** The only parameters and results of a host call that are logged. The rest may hold secrets: `env`, `stdin`, files, output. */
type HostParams = { argv?: string[]; command?: string; cwd?: string; path?: string; owner?: string } | undefined;
type HostResult = { exitCode?: number } | null | undefined;

type End = (outcome?: object) => void;

/**
 * Logs what a session is busy with. An activity gets a `began` and an `ended` line at `debug`. One that outlasts `slowMs` gets
 * `continues` lines and its `ended` line at `info`, so a stall shows in the default log.
 */
export class ActivityLog {
  /** Ends the activity that is under way in each sequence, such as one agent's waits or one task's phases. */
  readonly #current = new Map<string, End>();
  readonly #worktrees = new Map<Address, string>();
  #lastId = 0;
  #isClosed = false;

  constructor(
    private readonly logger: Logger,
    private readonly slowMs: number,
    private readonly redact: Redact,
  ) {}

  readonly onEvent = (event: SessionEvent): void => {
    switch (event.type) {
      case 'agent.state':
        return this.#switchActivity('agent', event.agent, 'wait', WAITS[event.state]);
      case 'tool.intent':
        return this.#switchActivity('agent', event.agent, event.callId, `tool ${event.tool}`);
      case 'tool.result':
        return this.#switchActivity('agent', event.agent, event.callId);
      case 'agent.ended':
        this.#switchActivity('agent', event.agent, 'wait');
        return this.#loggerFor('agent', event).debug({ status: event.outcome.status }, 'assignment ended');
      case 'agent.retry': {
        const { code, message: reason } = event.error;
        const fields = { code, reason, waitMs: event.waitMs };
        return this.#loggerFor('retry', event).warn(fields, 'model request will be retried');
      }
      case 'agent.restarted':
      case 'host.restarted':
        return this.#loggerFor('agent' in event ? 'agent' : 'host', event).warn({ reason: event.reason }, 'restarted');
      case 'host.status':
        if (event.error) return this.#loggerFor('host', event).warn({ reason: event.error.message }, 'link is down');
        return this.#loggerFor('host', event).info('link is up');
      case 'task.started':
      case 'task.moved':
        // Tasks that have no branch share one folder.
        if (event.type === 'task.moved' || event.branch) this.#worktrees.set(event.task, event.folder);
        return;
      case 'task.phase':
        return this.#switchActivity(
          'task',
          event.task,
          'phase',
          event.phase === 'work' ? undefined : `${event.phase} phase`,
        );
      case 'task.ended':
        this.#worktrees.delete(event.task);
        return this.#switchActivity('task', event.task, 'phase');
      case 'notice':
        return this.logger.info({ part: 'notice' }, event.message);
      case 'session.ended':
        return this.logger.info({ status: event.status, code: event.error?.code }, 'ended');
      default:
    }
  };

  readonly onRequestStep = (agent: Address, step: RequestStep): void =>
    this.#switchActivity('agent', agent, 'request', REQUEST_STEPS[step]);

  /** Wraps a host's client so that each call is an activity. */
  readonly watchHost = (host: string, api: HostApi): HostApi => {
    const methods = Object.entries(api).map(([method, call]) => [
      method,
      (params: HostParams, signal?: AbortSignal) => {
        const end = this.#beginHostCall(host, method, params);
        const answer = call(params as never, signal) as Promise<HostResult>;
        answer.then(
          (result) => end({ exitCode: result?.exitCode }),
          (error: unknown) => end({ code: MycoError.from(error).code }),
        );
        return answer;
      },
    ]);
    return Object.fromEntries(methods) as HostApi;
  };

  close(): void {
    this.#isClosed = true;
  }

  #beginHostCall(host: string, method: string, { argv = [], command, cwd, path, owner }: HostParams = {}): End {
    const agent = owner ?? [...this.#worktrees].find(([, folder]) => folder === cwd)?.[0];
    const [program, ...args] = argv;
    // Only the subcommand is named, since git's other arguments include the values of the user's config.
    const subcommand = args.find((arg) => /^[a-z][a-z-]*$/.test(arg));
    if (program === 'git') return this.#begin(this.#loggerFor('git', { agent, host }), `git ${subcommand}`, { cwd });
    // Redacting comes first, since shortening could cut a key in two.
    const fields = { program, command: command && shortened(this.redact(command), LONGEST_COMMAND), cwd, path };
    return this.#begin(this.#loggerFor('host', { agent, host }), `host call ${method}`, fields);
  }

  #loggerFor(part: string, { agent, host }: { agent?: Address; host?: string }): Logger {
    return this.logger.child({ part, agent, host });
  }

  /** Ends the current activity of one of an agent's sequences, and begins `name` if it is given. */
  #switchActivity(part: string, agent: Address, sequence: string, name?: string): void {
    const key = `${agent} ${sequence}`;
    this.#current.get(key)?.();
    if (name) this.#current.set(key, this.#begin(this.#loggerFor(part, { agent }), name));
    else this.#current.delete(key);
  }

  #begin(logger: Logger, name: string, details?: object): End {
    const [fields, startedAt] = [{ id: ++this.#lastId, ...details }, Date.now()];
    let level: 'debug' | 'info' = 'debug';
    const remindAfter = (ms: number): NodeJS.Timeout =>
      setTimeout(() => {
        if (this.#isClosed) return;
        level = 'info';
        logger.info({ ...fields, ms: Date.now() - startedAt }, `${name} continues`);
        timer = remindAfter(Math.min(3 * ms, LONGEST_REMINDER_GAP_MS));
      }, ms).unref();
    let timer = remindAfter(this.slowMs);
    logger.debug(fields, `${name} began`);
    return (outcome) => {
      clearTimeout(timer);
      logger[level]({ ...fields, ...outcome, ms: Date.now() - startedAt }, `${name} ended`);
    };
  }
}
