import { InvalidArgumentError, Option, type Command } from 'commander';
import type { SessionOptions } from '../src/index.ts';
import { BUILT_IN_AGENT_NAMES, EFFORTS } from '../src/internal.ts';
import { usageError } from './output.ts';

export type AgentFlags = Pick<SessionOptions, 'agent' | 'model' | 'effort' | 'budget' | 'sandbox'> & { json?: boolean };

export const JSON_EVENTS = 'print one JSON event a line, and then the result';
export const AGENT_ARGUMENT = "the agent's address, such as /api/tests, or its end, such as tests";

/** The flags of every command that starts agents. */
export function withAgentFlags(command: Command): Command {
  command.addOption(agentOption("the external agent that does a plan's work, in place of a model"));
  return withModelFlags(command).option('--json', JSON_EVENTS);
}

/** The flags that say which model works, and within what limits. */
export function withModelFlags(command: Command): Command {
  return command
    .option(
      '-m, --model <provider/id>',
      'the model (default: as before, from the config, or from the keys that are set)',
    )
    .addOption(oneOf('--effort <level>', 'how hard the model thinks (default: high)', EFFORTS))
    .option('--budget <usd>', 'the most that the whole session may spend', parseDollars)
    .addOption(sandboxOption('auto: sandbox every agent but the root, if possible; on: the root too'));
}

export function dropBudgetOption(): Option {
  return new Option('--drop-budget', 'go on with no budget, as an agent that reports no cost needs').conflicts(
    'budget',
  );
}

/** An option whose value must be one of `choices`. */
export function oneOf(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices);
}

export function agentOption(description: string): Option {
  return new Option('--agent <name>', `${description}: ${BUILT_IN_AGENT_NAMES.join(', ')}, or one under [agents]`);
}

export function sandboxOption(description: string): Option {
  return oneOf('--sandbox <mode>', description, ['auto', 'on', 'off']);
}

export interface SessionFlags {
  session?: string;
  json?: boolean;
}

/** The flags of every command that deals with a session which already exists. */
export function withSessionFlags(command: Command): Command {
  return command
    .option('--session <id>', "an id or the start of one (default: this project's live session, or its latest)")
    .option('--json', 'print JSON');
}

/** Merges a session id given as an argument into the flags, for commands that also take `--session`. */
export function withSessionId<Flags extends SessionFlags>(id: string | undefined, flags: Flags): Flags {
  if (id !== undefined && flags.session !== undefined) throw usageError('Give an id or --session, not both.');
  return { ...flags, session: id ?? flags.session };
}

export function positiveInteger(value: string): number {
  if (/^[1-9]\d{0,8}$/.test(value)) return Number(value);
  throw new InvalidArgumentError('It must be a whole number, 1 or more.');
}

function parseDollars(value: string): number {
  const usd = Number(/^\$?(\d*\.?\d+(?:e-?\d+)?)$/.exec(value)?.[1]);
  if (usd > 0) return usd;
  throw new InvalidArgumentError('It must be an amount of US dollars above zero, such as 5 or 0.50.');
}

/** Parses a list such as `a,b`, and adds it to the values from earlier uses of the same flag. */
export function idList(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(/[\s,]+/).filter(Boolean)];
}
