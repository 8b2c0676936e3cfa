/* Recognises in a command's output a fault of the environment, which no worker could fix, and words the fix for the user. */
import type { ErrorInfo } from '../../core/errors.ts';
import { DENIAL_ENDING } from '../../hosts/sandbox/denials.ts';
import { PYTHON_TOOLS } from '../setup/python.ts';
import type { BaseResult, Rules } from '../workspace.ts';

export interface EnvironmentFault {
  /** One sentence that says what is wrong. */
  cause: string;
  fix: string;
  /** The name of the missing program, if that is the cause. */
  program?: string;
}

/** A test may print "not found" too, so only this many lines at the end of the output are searched. */
const LAST_LINES = 15;
const NOT_FOUND = [
  /^\S+: (?:line )?\d+: (\S+): (?:command )?not found$/,
  /^\S*sh: (\S+): (?:command )?not found$/,
  /command not found: (\S+)$/i,
  /env: ['‘]?([^\s:'’]+)['’]?: No such file/,
  /^g?make(?:\[\d+\])?: ([\w.-]+): (?:No such file|Command not found)/,
  /Failed to spawn: `([^`]+)`/,
  /Command "([^"]+)" not found/,
  /^`([^`]+)` not found/,
  /exec: "([^"]+)": executable file not found/,
  /\bspawn(?:Sync)? ([\w.-]+) ENOENT/,
];
const NO_PYTHON_TOOL = new RegExp(`python[\\d.]*: No module named (${PYTHON_TOOLS.join('|')})$`, 'm');
const NO_CARGO_TOOL = /^error: no such (?:sub)?command: `([^`]+)`/m;
const NO_REMOTE = /'origin' does not appear to be a git repository|No such remote:? 'origin'/;
const REFUSED_PATH = /(\/[^\s'"`:,]+)/;

export function missingProgram(name: string, { setup }: Rules): EnvironmentFault {
  const addSetup = "add the line `setup: COMMAND` to the plan's front matter, with the command that does so";
  const line = setup === undefined ? addSetup : 'have `setup` install it';
  return {
    program: name,
    cause: `\`${name}\` is not installed there.`,
    fix: `If it is one of the project's packages, ${line}. Otherwise install it, and put it on PATH.`,
  };
}

export function missingFiles(paths: string[]): EnvironmentFault {
  const patterns = paths.map((path) => (path.endsWith('/') ? `${path}**` : path));
  const list = patterns.map((pattern) => (/^[\w./-]+$/.test(pattern) ? pattern : JSON.stringify(pattern))).join(', ');
  return {
    cause: `It needs ${paths.join(', ')}, which your checkout has and git does not.`,
    fix: `Add the line \`copy: [${list}]\` to the plan's front matter. If a command builds that, add the command to \`setup\` instead.`,
  };
}

/** Recognises a missing program or tool, a missing git remote, or a denial by the sandbox. `isInstalled` can rule out a missing program. */
export async function faultShownBy(
  { output = '' }: ErrorInfo,
  rules: Rules,
  isInstalled?: (program: string) => Promise<boolean>,
): Promise<EnvironmentFault | undefined> {
  const lines = output.trim().split('\n').slice(-LAST_LINES);
  const [program] = lines.flatMap((line) => NOT_FOUND.flatMap((pattern) => pattern.exec(line.trim())?.[1] ?? []));
  if (program && !program.includes('/') && !(await isInstalled?.(program))) return missingProgram(program, rules);
  const tool = NO_PYTHON_TOOL.exec(output)?.[1] ?? NO_CARGO_TOOL.exec(output)?.[1]?.replace(/^/, 'cargo-');
  if (tool) return missingProgram(tool, rules);
  if (NO_REMOTE.test(output)) {
    const fix =
      'Leave out the command that needs one. Remote-tracking branches, such as origin/main, are there already.';
    return { cause: 'A worktree has no remotes.', fix };
  }
  return output.includes(DENIAL_ENDING) ? sandboxFault(output) : undefined;
}

/** Parses the note that the sandbox adds to the output, which says what was denied and which setting would allow it. */
function sandboxFault(output: string): EnvironmentFault {
  const before = output.slice(0, output.lastIndexOf(DENIAL_ENDING));
  const [cause = '', ...advice] = before.slice(before.lastIndexOf('\n[') + 2).split(/(?<=\.) /);
  const refused = before.split('\n').find((line) => /read-only file system|operation not permitted/i.test(line));
  const path =
    advice.join().includes('sandbox.writable') && REFUSED_PATH.exec(refused?.replace(/^\S+: /, '') ?? '')?.[1];
  const line = path
    ? ` The line for \`[sandbox]\` in your config is \`writable = [${JSON.stringify(path)}]\`, or a folder above that.`
    : '';
  return { cause, fix: advice.join(' ') + line };
}

/** The result of a base check that stops the run: the error, with the fault's cause and fix added. */
export function stopWith(error: ErrorInfo, fault: EnvironmentFault | undefined): BaseResult {
  const sentences = [`${error.message.replace(/\.$/, '')} before any task had run.`, fault?.cause].filter(Boolean);
  return { error: { ...error, message: sentences.join(' '), hint: fault?.fix ?? error.hint }, stops: true };
}
