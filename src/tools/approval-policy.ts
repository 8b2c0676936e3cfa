import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import type { ToolRule } from '../config/tool-rule.ts';
import { BASH, EDIT, PATCH } from '../context/roles.ts';
import { coversCall, isKnownTool, isView } from '../context/tool-names.ts';
import type { GuardedCall } from './guarded-call.ts';
import { allows, restricts, type RulePlaces } from './rule-match.ts';
import { isSpelled, literalWordsOf } from './shell/command-pattern.ts';
import { startToAllow } from './shell/command-start.ts';
import { dangerOf } from './shell/dangers.ts';
import { destroysHistory, discardsWork, pathsAtRisk, pushes } from './shell/discards.ts';
import { readScript, UNKNOWN, writesFiles, type Program, type Script } from './shell/syntax.ts';
import type { WorkFolder } from './tool.ts';

/** The settings that decide which tool calls are denied or need approval. It is plain data, so that it can be sent to a shard. */
export interface ApprovalPolicy {
  /** Tools that always need approval. */
  ask: string[];
  /** Command prefixes that need no approval. */
  allowed_commands: string[];
  rules: ToolRule[];
  project: string;
  home: string;
  /** In a chat, a push needs approval, and so does what would destroy uncommitted work. */
  isChat?: boolean;
  /** Set for the one agent that may ask the user to run a command outside the sandbox, with `unconfined`. */
  mayLeaveSandbox?: boolean;
}

/** The decision that a call is denied, or needs approval. `reason` is worded to follow "because". */
export interface Ruling {
  effect: 'deny' | 'ask';
  reason: string;
  /** The command prefix, such as `npm install`, that the user may allow permanently, or has already allowed. */
  always?: string;
  /** If set, the call needs approval only if there is uncommitted work at these paths. */
  atRisk?: string[];
}

export function policyOf({ settings, rules }: Config, { project, userHome }: Locations): ApprovalPolicy {
  const { ask, allowed_commands, denied_commands: denied } = settings.approvals;
  const ownRules = denied.map((start): ToolRule => {
    const command = start.endsWith('*') ? start : `${start} *`;
    return { effect: 'deny', tool: BASH, command, origin: `"${start}" in approvals.denied_commands` };
  });
  return { ask, allowed_commands, rules: [...ownRules, ...rules], project, home: userHome };
}

/** Whether a rule can only lead to a request for approval: it is an `ask` rule, or a `deny` rule for a tool that myco does not know. */
export function onlyAsks({ effect, tool }: ToolRule): boolean {
  return effect === 'ask' || (effect === 'deny' && !isKnownTool(tool));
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
  const loss = script && policy.isChat ? lossIn(script, policy, workFolder) : undefined;
  const reason =
    (asking && `it ${asking.match === 'yes' ? 'matches' : 'may match'} ${asking.origin}`) ??
    reasonToAsk(call, script, policy, places) ??
    (loss?.atRisk ? undefined : loss?.reason);
  if (!call.command?.isUnconfined || !policy.mayLeaveSandbox) return reason ? { effect: 'ask', reason } : loss;
  const always = reason || loss || !call.command.isInFolder ? undefined : startToAllow(call.command.line);
  return { effect: 'ask', reason: ['it is to run outside the sandbox', reason].filter(Boolean).join(', and '), always };
}

/** What a script may do that cannot be taken back: push, or destroy uncommitted work in the user's checkout. */
function lossIn(script: Script, policy: ApprovalPolicy, { folder, writeRoot }: WorkFolder): Ruling | undefined {
  // A rule that allows all of `git` was not meant to allow a push or a loss of work.
  const patterns = [...policy.allowed_commands.map((start) => `${start} *`), ...allowedPatternsOf(policy)];
  const exact = patterns.filter((pattern) => literalWordsOf(pattern) > 1);
  const programs = script.programs.filter((program) => !exact.some((pattern) => isSpelled(pattern, program)));
  if (programs.some(pushes)) return { effect: 'ask', reason: 'it pushes' };
  if (writeRoot) return undefined;
  const start = { folder, home: policy.home };
  const atRisk = pathsAtRisk(script, programs, start).filter((path) => path !== UNKNOWN);
  const ruling = { effect: 'ask', reason: 'it may destroy uncommitted work' } as const;
  if (programs.some(discardsWork) || destroysHistory(script, programs, start, `${policy.project}/.git`)) return ruling;
  return atRisk.length > 0 ? { ...ruling, atRisk } : undefined;
}

function allowedPatternsOf({ rules }: ApprovalPolicy): string[] {
  return rules.flatMap(({ effect, tool, command }) => (effect === 'allow' && isKnownTool(tool) && command) || []);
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
  const patterns = allowedPatternsOf(policy);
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
