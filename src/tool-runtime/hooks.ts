import * as z from 'zod';
import type { Hook, Settings } from '../config/schema.ts';
import { coversCall } from '../context/roles.ts';
import { expectedMessage } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs, shortened } from '../core/text.ts';
import type { Redact } from '../core/secrets.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { RecordOf } from '../rollout/records.ts';
import { hostOf, resolveWorkFolder, type ToolCaller } from './caller.ts';

const LONGEST_REASON = 4000;

const blockSchema = z.object({ decision: z.literal('block'), reason: z.string().default('') });

type Event = keyof Settings['hooks'];

interface HookResult {
  printed: string;
  objection?: string;
}

export interface HookDeps {
  hooks: Settings['hooks'];
  session: string;
  project: string;
  api: HostApi;
  redact: Redact;
  warn: (message: string) => void;
}

/** Runs the user's hooks. They have the user's own rights, so they start in the project, and never in a worker's worktree. */
export class Hooks {
  /** What the `session_start` hooks printed. */
  startOutput = '';
  #background: Promise<unknown> = Promise.resolve();

  constructor(private readonly deps: HookDeps) {}

  /** Whether a user's hook may be the next thing to run after a model's reply, which must then be on disk first. */
  get mayRunAfterReply(): boolean {
    return this.deps.hooks.before_tool.length + this.deps.hooks.agent_end.length > 0;
  }

  async sessionStarts(resumed: boolean, signal?: AbortSignal): Promise<void> {
    const { printed, objection } = await this.#run('session_start', { resumed }, signal);
    if (objection) this.deps.warn(objection);
    this.startOutput = paragraphs(printed, objection);
  }

  /** Resolves with what a hook objects to, or null. */
  async runForTool(
    event: 'before_tool' | 'after_tool',
    agent: ToolCaller,
    call: { tool: string; command?: string },
    signal?: AbortSignal,
  ): Promise<string | null> {
    const applies = ({ tools = [] }: Hook): boolean => coversCall(tools, call);
    return (await this.#run(event, { ...describeAgent(agent), ...call }, signal, applies)).objection ?? null;
  }

  async agentEnds(agent: ToolCaller, outcome: Outcome, signal?: AbortSignal): Promise<string | undefined> {
    return (await this.#run('agent_end', { ...describeAgent(agent), ...outcome }, signal)).objection;
  }

  /** Runs the `task_end` hooks in the background, one task at a time. Only the end of the session waits for them. */
  taskEnded({ task, status, summary, commit, branch, error }: RecordOf<'task.ended'>): void {
    this.#background = this.#background.then(async () => {
      const { objection } = await this.#run('task_end', { task, status, summary, commit, branch, error });
      if (objection) this.deps.warn(objection);
    });
  }

  settled(): Promise<unknown> {
    return this.#background;
  }

  /** Runs hooks in order until one objects. A hook that cannot run counts as objecting, so that a broken guard lets nothing through. */
  async #run(
    event: Event,
    facts: object,
    signal?: AbortSignal,
    applies: (hook: Hook) => boolean = () => true,
  ): Promise<HookResult> {
    const { hooks, session, project: cwd, api, redact } = this.deps;
    let printed = '';
    for (const { command, timeout_seconds: timeoutSeconds } of hooks[event].filter(applies)) {
      const stdin = `${redact(JSON.stringify({ event, session, project: cwd, ...facts }))}\n`;
      const objects = (how: string, reason = ''): HookResult => ({
        printed,
        objection: `The ${event} hook \`${command}\` ${how}${reason.trim() ? `: ${shortened(reason.trim(), LONGEST_REASON)}` : '.'}`,
      });
      const result = await api
        .exec({ argv: ['sh', '-c', command], cwd, stdin, timeoutSeconds }, signal)
        .catch(expectedMessage);
      if (typeof result === 'string') return objects('could not run', result);
      const { ending, exitCode, stdout, stderr } = result;
      if (ending !== 'exited')
        return objects(ending === 'timeout' ? `timed out after ${timeoutSeconds} s` : 'was interrupted');
      const block = parseJson(stdout, blockSchema);
      if (block || exitCode !== 0) return objects('objects', block?.reason ?? `${stderr}\n${stdout}`);
      printed = paragraphs(printed, stdout.trim());
    }
    return { printed };
  }
}

function describeAgent(agent: ToolCaller): object {
  const { folder } = resolveWorkFolder(agent).workFolder;
  return { agent: agent.address, role: agent.role.name, host: hostOf(agent), folder };
}
