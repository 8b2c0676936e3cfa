import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import type { ToolRule } from '../config/tool-rule.ts';
import { BASH, EDIT, PATCH } from '../context/roles.ts';
import { coversCall, isKnownTool, isView } from '../context/tool-names.ts';
import { allows, restricts, type RulePlaces } from './rule-match.ts';
import { isSpelled } from './shell/command-pattern.ts';
import { dangerOf } from './shell/dangers.ts';
import { readScript, UNKNOWN, writesFiles, type Program, type Script } from './shell/syntax.ts';
import type { WorkFolder } from './tool.ts';

/** Plain data, so that it can be sent to a shard. */
export interface ApprovalPolicy {
  /** Tools that always need approval. */
  ask: string[];
  /** Starts of commands that never do. */
  allowed_commands: string[];
  rules: ToolRule[];
  project: string;
  home: string;
}

export interface ShellCommand {
  line: string;
  /** False if the command's starting folder is not known, as in a shell that has been used before. */
  isInFolder: boolean;
  /** True for input to a running program, which need not be a shell script at all. */
  mayBeData?: boolean;
}

export interface GuardedCall {
  tool: string;
  input?: unknown;
  command?: ShellCommand;
  paths?: string[];
}

/** What stands between a call and its run. `reason` completes "because". */
export interface Ruling {
  effect: 'deny' | 'ask';
  reason: string;
}

export function policyOf({ settings, rules }: Config, { project, userHome }: Locations): ApprovalPolicy {
  const { ask, allowed_commands, denied_commands: denied } = settings.approvals;
  const ownRules = denied.map((start): ToolRule => {
    const command = start.endsWith('*') ? start : `${start} *`;
    return { effect: 'deny', tool: BASH, command, origin: `"${start}" in approvals.denied_commands` };
  });
  return { ask, allowed_commands, rules: [...ownRules, ...rules], project, home: userHome };
}

/** Whether a call is refused, or needs the user's approval. Undefined if it may simply run. */
export function rulingOn(call: GuardedCall, policy: ApprovalPolicy, workFolder: WorkFolder): Ruling | undefined {
  const { folder, writeRoot } = workFolder;
  const places = { folder, checkouts: [policy.project, ...(writeRoot ? [writeRoot] : [])], home: policy.home };
  const script = call.command && readScript(call.command.line);
  const matches = policy.rules
    .filter(({ effect }) => effect !== 'allow')
    .map((rule) => ({ ...rule, match: restricts(rule, call, script, places) }));
  const denying = matches.find(({ effect, match }) => effect === 'deny' && match === 'yes');
  if (denying) return { effect: 'deny', reason: `it matches ${denying.origin}` };
  const asking = matches.find(({ match }) => match);
  const reason = asking
    ? `it ${asking.match === 'yes' ? 'matches' : 'may match'} ${asking.origin}`
    : reasonToAsk(call, script, policy, places);
  return reason === undefined ? undefined : { effect: 'ask', reason };
}

/** What to tell the model of a call that a rule denies. */
export function refusalByRule({ reason }: Ruling): string {
  return `Refused, and not run, because ${reason}. Do not try to get the same effect another way.`;
}

function reasonToAsk(
  call: GuardedCall,
  script: Script | undefined,
  policy: ApprovalPolicy,
  places: RulePlaces,
): string | undefined {
  const { command } = call;
  const { folder } = places;
  const allowing = policy.rules.filter(({ effect }) => effect === 'allow');
  const listed = allowing.some((rule) => allows(rule, call, places)) ? undefined : listingOf(call, policy.ask);
  if (!command || !script || (command.mayBeData && !script.understood)) return listed;

  const prefixes = policy.allowed_commands.map((prefix) => prefix.trim().split(/\s+/));
  const patterns = allowing.flatMap((rule) => (isKnownTool(rule.tool) ? (rule.command ?? []) : []));
  const isExempt = (program: Program): boolean => prefixes.some((prefix) => covers(prefix, program));
  const isAllowed = (program: Program): boolean =>
    program.variables.length === 0 && (isExempt(program) || patterns.some((pattern) => isSpelled(pattern, program)));
  const danger = dangerOf(script, folder, command.isInFolder ? folder : UNKNOWN, isExempt);
  return danger ?? (!writesFiles(script) && script.programs.every(isAllowed) ? undefined : listed);
}

/** Says which entry of `approvals.ask` covers the call, if any. Asking for the edit tool does not ask for its views. */
function listingOf(call: GuardedCall, ask: string[]): string | undefined {
  const name = ask.find((asked) => coversCall([asked], call) && !(isView(call) && [EDIT, PATCH].includes(asked)));
  if (name === undefined) return undefined;
  return isKnownTool(name) ? `${name} is in approvals.ask` : `approvals.ask has "${name}", which is no tool's name`;
}

/** Whether an allowed prefix covers a program. `sudo apt` covers the `apt` in `sudo apt update`, but `timeout` does not cover what it runs. */
function covers(prefix: string[], { words, wrapper }: Program): boolean {
  if (prefix.every((word, index) => words[index] === word)) return true;
  return wrapper !== undefined && prefix.includes(words[0] ?? '') && covers(prefix, wrapper);
}
