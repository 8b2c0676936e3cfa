import type { Settings } from '../config/schema.ts';
import { BASH, matchesTool } from '../context/roles.ts';
import { dangerOf } from './shell/dangers.ts';
import { readScript, UNKNOWN, writesFiles, type Program } from './shell/syntax.ts';

/** `ask` lists tools that always need approval, and `allowed_commands` prefixes of commands that never do. */
export type ApprovalPolicy = Pick<Settings['approvals'], 'ask' | 'allowed_commands'>;

export interface ShellCommand {
  line: string;
  /** False if the command's starting folder is not known, as in a shell that has been used before. */
  isInFolder: boolean;
  /** True for input to a running program, which need not be a shell script at all. */
  mayBeData?: boolean;
}

/** Why a call needs the user's approval, if it does. `command` is the shell command that it would run. */
export function reasonToAsk(
  tool: string,
  command: ShellCommand | undefined,
  policy: ApprovalPolicy,
  folder: string,
): string | undefined {
  const name = policy.ask.find((asked) => matchesTool(asked, tool) || (command && asked === BASH));
  const listed = name && `${name} is in approvals.ask`;
  if (command === undefined) return listed;

  const script = readScript(command.line);
  if (command.mayBeData && !script.understood) return listed;
  const prefixes = policy.allowed_commands.map((prefix) => prefix.trim().split(/\s+/));
  const isAllowed = (program: Program): boolean => prefixes.some((prefix) => covers(prefix, program));
  const allAllowed =
    !writesFiles(script) && script.programs.every((program) => isAllowed(program) && program.variables.length === 0);
  const danger = dangerOf(script, folder, command.isInFolder ? folder : UNKNOWN, isAllowed);
  return danger ?? (allAllowed ? undefined : listed);
}

/** Whether an allowed prefix covers a program. `sudo apt` covers the `apt` in `sudo apt update`, but `timeout` does not cover what it runs. */
function covers(prefix: string[], { words, wrapper }: Program): boolean {
  if (prefix.every((word, index) => words[index] === word)) return true;
  return wrapper !== undefined && prefix.includes(words[0] ?? '') && covers(prefix, wrapper);
}
