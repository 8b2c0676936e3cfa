/* Runs the hooks of Claude Code's settings as it does: all at once, with its input, and its meaning of exit codes. */
import { changedScript } from '../../config/set-up/hook-scripts.ts';
import type { ClaudeEvent, ClaudeHook } from '../../config/set-up/part.ts';
import { startOf } from '../../core/cuts.ts';
import { expectedMessage, type Warn } from '../../core/errors.ts';
import type { Redact } from '../../core/secrets.ts';
import { paragraphs, shortened } from '../../core/text.ts';
import type { HostApi } from '../../hosts/protocol.ts';
import { readHookOutput, type HookOutput } from './hook-output.ts';

const LONGEST_OUTPUT = 10_000;
const LONGEST_NAME = 100;
const BLOCKS = 2;
/** A shell's exit codes start here for a command that it cannot run, or that was killed. */
const COULD_NOT_RUN = 126;
/** The events at which plain output is for the model. */
const OUTPUT_IS_CONTEXT: ClaudeEvent[] = ['SessionStart', 'UserPromptSubmit'];
/** Other names by which a matcher may know a tool. */
const ALIASES: Record<string, string[]> = { Edit: ['MultiEdit'], Task: ['Agent'] };

export interface HookSetting {
  session: string;
  project: string;
  /** The session's rollout, which is not in the form of Claude Code's transcripts. */
  transcript: string;
  api: HostApi;
  redact: Redact;
  warn: Warn;
}

/** Whether a hook's matcher accepts a tool's name, or whatever else its event is matched by. */
export function matcherAccepts({ matcher }: ClaudeHook, subject: string): boolean {
  if (matcher === '') return true;
  const isList = /^[\w|, -]+$/.test(matcher);
  const pattern = new RegExp(isList ? `^(${matcher.replace(/ *[|,] */g, '|')})($|__)` : matcher, 'i');
  return [subject, ...(Object.hasOwn(ALIASES, subject) ? (ALIASES[subject] ?? []) : [])].some((name) =>
    pattern.test(name),
  );
}

/** Runs hooks of one event, each command once, and joins their answers. */
export async function runClaudeHooks(
  hooks: ClaudeHook[],
  facts: object,
  setting: HookSetting,
  signal?: AbortSignal,
): Promise<HookOutput> {
  const distinct = new Map(hooks.map((hook) => [hook.command, hook]));
  const running = [...distinct.values()].map(async (hook): Promise<HookOutput> => {
    if (!hook.isAsync) return runOne(hook, facts, setting, signal);
    void runOne(hook, facts, { ...setting, warn: () => undefined });
    return {};
  });
  const answers = await Promise.all(running);
  const joined = (key: keyof HookOutput): string | undefined =>
    setting.redact(paragraphs(...answers.map((answer) => answer[key]))) || undefined;
  const message = joined('message');
  if (message) setting.warn(message);
  return { block: joined('block'), ask: joined('ask'), stop: joined('stop'), context: joined('context') };
}

/** Names a hook within a sentence, by the start of its first line. */
export function hookLabel(command: string): string {
  const whole = command.trim();
  const start = startOf(whole.split(/\r?\n/, 1)[0] ?? '', LONGEST_NAME);
  return start === whole ? whole : `${start}…`;
}

async function runOne(
  hook: ClaudeHook,
  facts: object,
  setting: HookSetting,
  signal?: AbortSignal,
): Promise<HookOutput> {
  const { event, command, timeoutSeconds } = hook;
  const { session, project, transcript, api, redact } = setting;
  const name = `The ${event} hook \`${hookLabel(command)}\``;
  const say = (how: string, reason = ''): string =>
    `${name} ${how}${reason.trim() ? `: ${shortened(reason.trim(), LONGEST_OUTPUT)}` : '.'}`;
  // A `PreToolUse` hook that cannot run or finish blocks the call, so that a broken guard lets nothing through.
  const broken = (message: string): HookOutput => ({ message, ...(event === 'PreToolUse' && { block: message }) });

  const changed = changedScript(command, hook.scripts, project);
  if (changed)
    return broken(say('is not run', `${changed} has changed. Read it, run \`myco trust\`, and start again.`));
  const common = { session_id: session, transcript_path: transcript, cwd: project, permission_mode: 'default' };
  const stdin = `${redact(JSON.stringify({ ...common, hook_event_name: event, ...facts }))}\n`;
  const env = { CLAUDE_PROJECT_DIR: project };
  const result = await api
    .exec({ argv: ['bash', '-c', command], cwd: project, env, stdin, timeoutSeconds }, signal)
    .catch(expectedMessage);
  if (typeof result === 'string') return broken(say('could not run', result));
  const { ending, exitCode, stdout, stderr } = result;
  if (ending === 'cancelled') return event === 'PreToolUse' ? { block: say('was interrupted') } : {};
  if (ending === 'timeout') return broken(say(`timed out after ${timeoutSeconds} s`));
  if (exitCode >= COULD_NOT_RUN) return broken(say('could not run', stderr));

  const answer = readHookOutput(stdout);
  const block = exitCode === BLOCKS ? stderr.trim() || (answer?.block ?? stdout) : answer?.block;
  if (!answer && block === undefined && /"(permissionD|d)ecision"\s*:/.test(stdout))
    return broken(say('printed a decision that is not valid JSON'));
  const context = answer ? answer.context : exitCode === 0 && OUTPUT_IS_CONTEXT.includes(event) ? stdout.trim() : '';
  return {
    block: block === undefined ? undefined : say('objects', block),
    ask: answer?.ask === undefined ? undefined : say('asks', answer.ask),
    stop: answer?.stop === undefined ? undefined : say('stops the work', answer.stop),
    context: context && shortened(context, LONGEST_OUTPUT),
    message: exitCode === 0 || exitCode === BLOCKS ? answer?.message : say(`failed with exit code ${exitCode}`, stderr),
  };
}
