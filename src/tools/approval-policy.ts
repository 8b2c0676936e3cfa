import type { Settings } from '../config/schema.ts';
import { dangerOf } from './shell/dangers.ts';
import { readScript, writesFiles, type Program } from './shell/syntax.ts';

export interface ApprovalPolicy {
  /** Tools that always need approval. */
  ask: string[];
  /** Starts of commands that never do. */
  allowedCommands: string[];
}

export function approvalPolicyOf({ approvals }: Settings): ApprovalPolicy {
  return { ask: approvals.ask, allowedCommands: approvals.allowed_commands };
}

/** Why a call needs the user's approval, if it does. `command` is the shell command that it would run. */
export function reasonToAsk(
  tool: string,
  command: string | undefined,
  policy: ApprovalPolicy,
  folder: string,
): string | undefined {
  const listed = policy.ask.includes(tool) ? `${tool} is in approvals.ask` : undefined;
  if (command === undefined) return listed;

  const script = readScript(command);
  const prefixes = policy.allowedCommands.map((prefix) => prefix.trim().split(/\s+/));
  const isAllowed = (program: Program): boolean => prefixes.some((prefix) => covers(prefix, program));
  const allAllowed =
    !writesFiles(script) && script.programs.every((program) => isAllowed(program) && program.variables.length === 0);
  return dangerOf(script, folder, isAllowed) ?? (allAllowed ? undefined : listed);
}

/** `sudo apt` covers the `apt` in `sudo apt update`, but `timeout` does not cover whatever follows it. */
function covers(prefix: string[], { words, wrapper }: Program): boolean {
  if (prefix.every((word, index) => words[index] === word)) return true;
  return wrapper !== undefined && prefix.includes(words[0] ?? '') && covers(prefix, wrapper);
}
