import type { ErrorInfo } from '../../core/errors.ts';
import { DENIAL_ENDING } from '../../hosts/sandbox/denials.ts';
import { PYTHON_TOOLS } from '../setup/python.ts';

/* Tells from its output that a command failed for a reason which no worker could mend. Each answer names the line to add. */

export interface WorldFault {
  /** One sentence. */
  cause: string;
  fix: string;
  /** The program that is missing, if that is the cause. */
  program?: string;
}

/** A test may print such words too, so only the end of the output counts. */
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

export function missingProgram(name: string, hasSetup: boolean): WorldFault {
  const line = hasSetup
    ? 'have `setup` install it'
    : "add the line `setup: COMMAND` to the plan's front matter, with the command that does so";
  return {
    program: name,
    cause: `\`${name}\` is not installed there.`,
    fix: `If it is one of the project's packages, ${line}. Otherwise install it, and put it on PATH.`,
  };
}

export function missingFiles(paths: string[]): WorldFault {
  const patterns = paths.map((path) => (path.endsWith('/') ? `${path}**` : path));
  const list = patterns.map((pattern) => (/^[\w./-]+$/.test(pattern) ? pattern : JSON.stringify(pattern))).join(', ');
  return {
    cause: `It needs ${paths.join(', ')}, which your checkout has and git does not.`,
    fix: `Add the line \`copy: [${list}]\` to the plan's front matter. If a command builds that, add the command to \`setup\` instead.`,
  };
}

/** The faults that the output alone shows. */
export function faultShownBy({ output = '' }: ErrorInfo, hasSetup: boolean): WorldFault | undefined {
  const tool = NO_PYTHON_TOOL.exec(output)?.[1] ?? NO_CARGO_TOOL.exec(output)?.[1]?.replace(/^/, 'cargo-');
  if (tool) return missingProgram(tool, hasSetup);
  if (NO_REMOTE.test(output)) {
    const fix =
      'Leave out the command that needs one. Remote-tracking branches, such as origin/main, are there already.';
    return { cause: 'A worktree has no remotes.', fix };
  }
  return output.includes(DENIAL_ENDING) ? denial(output) : undefined;
}

/** The sandbox has added a note to the output, which says what it refused and which setting would allow it. */
function denial(output: string): WorldFault {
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

/** The failure as the user is told it, when it stops the run. */
export function explained(error: ErrorInfo, fault: WorldFault | undefined): ErrorInfo {
  const message = [`${error.message.replace(/\.$/, '')} before any task had run.`, fault?.cause]
    .filter(Boolean)
    .join(' ');
  return { ...error, message, hint: fault?.fix ?? error.hint };
}
