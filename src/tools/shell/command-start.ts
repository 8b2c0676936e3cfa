import { readScript, SHELLS, writesFiles, type Program } from './syntax.ts';

/** Programs that do anything at all, depending on their next word. None is ever allowed by its name alone. */
const NEEDS_NEXT_WORD = new Set([
  ...SHELLS,
  ...`node deno bun tsx ts-node python pypy perl ruby php lua java osascript pwsh awk gawk sed find make ssh npx bunx uvx
     npm pnpm yarn uv pip pipx poetry bundle cargo go git gh docker podman kubectl`.split(/\s+/),
]);
/** Programs that run their arguments or their input, whatever the next word is. */
const RUNS_ANYTHING = new Set(['eval', 'source', '.', 'sudo', 'doas', 'su', 'env', 'xargs', 'exec', 'trap', 'ssh']);
/** Second words that say nothing without a third, as in `npm run build` or `gh pr view`. */
const GROUPS = new Set(
  'run exec x dlx compose container image pr issue repo stash remote submodule worktree'.split(' '),
);
/** Words with which a git command sets git's config, or names a program to run. */
const STEERS_GIT = /^(config$|foreach$|bisect$|-x|--(upl|rece|exe|ext|templ|conf))/;
const PLAIN_WORD = /^[\w@][\w@:.+-]*$/;

/**
 * The prefix by which the user may allow a command permanently, such as `npm install`. Undefined if no prefix describes the
 * whole line, because it also runs something else, sets a variable or writes a file.
 */
export function startToAllow(line: string): string | undefined {
  const script = readScript(line);
  if (!script.understood || script.maySetVariables || writesFiles(script)) return undefined;
  const [start, ...others] = script.programs.map(startOfProgram);
  return others.every((other) => other === start) ? start : undefined;
}

function startOfProgram({ name, words, variables }: Program): string | undefined {
  const [first = '', second = '', third = ''] = words;
  if (variables.length > 0 || RUNS_ANYTHING.has(name) || !/^[\w./@+-]+$/.test(first)) return undefined;
  if (name === 'git' && words.some((word) => STEERS_GIT.test(word))) return undefined;
  if (!PLAIN_WORD.test(second)) {
    const isBare = NEEDS_NEXT_WORD.has(name.replace(/[\d.]+$/, ''));
    return isBare ? undefined : first;
  }
  if (!GROUPS.has(second)) return `${first} ${second}`;
  return PLAIN_WORD.test(third) && !RUNS_ANYTHING.has(third) && !SHELLS.has(third)
    ? `${first} ${second} ${third}`
    : undefined;
}
