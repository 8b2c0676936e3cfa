/* Recognises in a command's output a fault of the environment, which no worker could fix, and words the fix for the user. */
import type { ErrorInfo } from '../../core/errors.ts';
import { DENIAL_ENDING } from '../../hosts/sandbox/denials.ts';
import { PYTHON_TOOLS } from '../setup/python.ts';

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

/** The program that a command could not find, if its output ends by saying so. */
export function programNotFoundIn({ output = '' }: ErrorInfo): string | undefined {
  const lines = output.trim().split('\n').slice(-LAST_LINES);
  return lines.flatMap((line) => NOT_FOUND.flatMap((pattern) => pattern.exec(line.trim())?.[1] ?? []))[0];
}

export function missingProgram(name: string, hasSetup: boolean): EnvironmentFault {
  const line = hasSetup
    ? 'have `setup` install it'
    : "add the line `setup: COMMAND` to the plan's front matter, with the command that does so";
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

/** Recognises a missing Python or cargo tool, a missing git remote, or a denial by the sandbox. */
export function faultShownBy({ output = '' }: ErrorInfo, hasSetup: boolean): EnvironmentFault | undefined {
  const tool = NO_PYTHON_TOOL.exec(output)?.[1] ?? NO_CARGO_TOOL.exec(output)?.[1]?.replace(/^/, 'cargo-');
  if (tool) return missingProgram(tool, hasSetup);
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

/** Adds the fault's cause and fix to an error of the base check that stops the run. */
export function explainBaseFailure(error: ErrorInfo, fault: EnvironmentFault | undefined): ErrorInfo {
  const message = [`${error.message.replace(/\.$/, '')} before any task had run.`, fault?.cause]
    .filter(Boolean)
    .join(' ');
  return { ...error, message, hint: fault?.fix ?? error.hint };
}
