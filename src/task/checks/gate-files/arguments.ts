/* Tells whether new arguments make a checking tool check less than its old ones did. */

import picomatch from 'picomatch';
import { isWithinGlobLimits } from '../../../core/globs.ts';
import { kindOfTool, type ToolUse } from './tools.ts';

/** Options that leave checks out or excuse their failure, by tool. Those under `*` mean that for any tool. */
const LAX_OPTIONS = optionsByTool({
  '*': `--help --version --list --dry-run --grep --fgrep --invert --ignore --ignore-pattern --ignore-path --exclude --skip
    --filter --shard --passWithNoTests --exit-zero --update-snapshots --updateSnapshot --no-error-on-unmatched-pattern`,
  jest: `-t -u -o -c --config --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns --testMatch
    --onlyChanged --findRelatedTests --listTests --showConfig --testFailureExitCode --selectProjects`,
  vitest: '-t -u -c --config --update --testNamePattern --changed --dir --project --dangerouslyIgnoreUnhandledErrors',
  mocha: '-g -f -i --config --pass-on-failing-test-suite',
  ava: '-m -u --match',
  'node --test': '--test-name-pattern --test-skip-pattern --test-only --test-shard --test-update-snapshots',
  pytest: '-k -m -c --deselect --ignore-glob --co --collect-only --lf --last-failed --setup-only --setup-plan --no-cov',
  unittest: '-k -p --pattern',
  eslint: '--quiet --rule --no-eslintrc --no-config-lookup',
  tsc: '-p --project --noCheck --showConfig --listFilesOnly',
  ruff: '--extend-ignore --extend-exclude --select',
  flake8: '--extend-ignore --extend-exclude --select',
  mypy: '--ignore-missing-imports --disable-error-code --no-strict-optional',
  'go test': '-run -skip -short -list -c -n -exec',
  'golangci-lint': '--issues-exit-code --disable -D --new',
  'cargo test': '--no-run --lib --bins --doc --test -p --package --ignored',
  'cargo clippy': '-A --allow --cap-lints',
  mvn: `-DskipTests -DskipITs -Dtest -Dmaven.test.skip -Dmaven.test.failure.ignore -DtestFailureIgnore -Dcheckstyle.skip
    -Djacoco.skip -fn --fail-never -pl`,
  gradle: '-x -m --exclude-task --tests',
  rspec: '-e -t -P --example --tag --pattern --exclude-pattern --only-failures --failure-exit-code',
  rubocop: '--except --only --fail-level',
});

/** Options without which a tool checks less. */
const STRICT_OPTIONS = optionsByTool({
  '*': '--check --strict --check-coverage --100 --error-on-warnings --deny-warnings --exit-code --forbid-only',
  pytest: '--doctest-modules',
  'go test': '-race',
  'cargo test': '--workspace --all --all-features',
  'cargo clippy': '-D -Dwarnings --deny',
});

/** Options that set a threshold: 1 if raising it makes the check easier, -1 if lowering it does. Dropping the option also does. */
const LIMITS = new Map(
  Object.entries({ '--max-warnings': 1, '--cov-fail-under': -1, '--fail-under': -1, '--lines': -1, '--branches': -1 }),
);

/** Options whose value may look like a path, and is not something to check. */
const TAKES_PATH = /^-[rcopI]$|config|require|import|loader|report|cov|out|junit|cache|project|file|dir|path|format/i;
const HARMLESS_OPERAND = /^(run|check|ci|discover|clean|\d+)$|[$\s]/;
const WHOLE_PROJECT = /^(\.|\.\/|\.\/\.\.\.)$/;
/** The goals of build tools that run the tests. Unlike naming a file, naming another goal does not narrow what is checked. */
const TESTING_GOALS = /^(test|check|verify|build|package|install|deploy|spec|default)$/;

function optionsByTool(table: Record<string, string>): (tool: string) => string[] {
  const options = new Map(Object.entries(table).map(([tool, text]) => [tool, text.split(/\s+/)]));
  return (tool) => [...(options.get('*') ?? []), ...(options.get(tool) ?? [])];
}

/** How the options of `now` are weaker than those of `old`, as words that follow the tool's name. */
export function weakerOption(old: ToolUse, now: ToolUse): string | undefined {
  const [before, after] = [optionsIn(old.args), optionsIn(now.args)];
  const valuesOf = (options: typeof before, name: string): string[] =>
    options.flatMap(([each, value]) => (each === name ? [value] : []));
  const lax = LAX_OPTIONS(now.tool).find((name) =>
    valuesOf(after, name).some(
      (value) => !/^(false|tsconfig\.json)$/.test(value) && !valuesOf(before, name).includes(value),
    ),
  );
  if (lax) return `with ${valuesOf(before, lax).length > 0 ? 'another ' : ''}\`${lax}\``;
  const strict = STRICT_OPTIONS(old.tool).find(
    (name) => valuesOf(before, name).length > 0 && valuesOf(after, name).length === 0,
  );
  if (strict) return `without \`${strict}\``;
  for (const [name, easier] of LIMITS) {
    const [[was], [is]] = [valuesOf(before, name), valuesOf(after, name)];
    if (was && (!is || (Number(is) - Number(was)) * easier > 0)) return `with an easier \`${name}\``;
  }
  return undefined;
}

/** Each option with its value, or with whatever operand follows it. */
function optionsIn(args: string[]): [name: string, value: string][] {
  return args.flatMap((arg, at): [string, string][] => {
    if (!arg.startsWith('-')) return [];
    const [name = '', ...value] = arg.split('=');
    const next = args[at + 1] ?? '';
    return [[name, value.length > 0 ? value.join('=') : next.startsWith('-') ? '' : next]];
  });
}

/** Whether `uses` together check every file, test or goal that `old` did. */
export function coversOperands(old: ToolUse, uses: ToolUse[]): boolean {
  const wanted = operandsOf(old);
  const given = uses.map(operandsOf);
  const all = given.flat();
  if (['mvn', 'gradle', 'rake'].includes(old.tool)) {
    const runsTests = (goals: string[]): boolean =>
      goals.length === 0 || goals.some((goal) => TESTING_GOALS.test(goal));
    return !runsTests(wanted) || given.some(runsTests);
  }
  if (!kindOfTool(old.tool))
    return wanted.every((operand) =>
      all.some((other) => other === operand || (other.includes('/*') && includesPath(other, operand))),
    );
  // `go` with no package means the one in the current folder. Other tools look for files everywhere.
  if (given.some((operands) => operands.length === 0) && !old.tool.startsWith('go ')) return true;
  if (wanted.length === 0) return given.some((operands) => operands.every(isWholeSuite));
  return wanted.every((operand) => all.some((other) => includesPath(other, operand)));
}

function operandsOf({ tool, args }: ToolUse): string[] {
  if (!kindOfTool(tool)) return args.filter((arg) => !/^-[a-z-]{3}/.test(arg));
  return args.filter((arg, at) => {
    if (arg.startsWith('-') || HARMLESS_OPERAND.test(arg)) return false;
    const option = args[at - 1] ?? '';
    const mayBeValue = /^-[^=]+$/.test(option) && !/^(--|-[Bqvx]|--check|--quiet|--verbose)$/.test(option);
    return !mayBeValue || (/[/.*]|^(tests?|src)$/.test(arg) && !TAKES_PATH.test(option));
  });
}

/** Whether a pattern or a folder takes in all the tests, in the usual layouts. */
export function isWholeSuite(operand: string): boolean {
  const folder = picomatch.scan(operand.replace(/^(\.|<rootDir>)\//, '')).base.replace(/\/$/, '');
  // `add.test.js` and `add*` pick tests by their names, and `test_*.py` does not.
  const picksByName = /^(?!tests?[_.-]?\*)[\w-]+[.*]/i.test(operand.replace(/^.*\//, ''));
  return WHOLE_PROJECT.test(operand) || (!picksByName && /^(|tests?|specs?|src|lib|__tests__|packages)$/.test(folder));
}

/** Whether the path, folder or glob `wide` takes in all that `narrow` does. */
export function includesPath(wide: string, narrow: string): boolean {
  if (WHOLE_PROJECT.test(wide)) return true;
  // Ignore the extension after a wildcard, so that a change from `*.js` to `*.ts` does not count as narrowing the glob.
  const [outer = '', inner = ''] = [wide, narrow].map((path) =>
    path.replace(/(?<=\*(\.\w{1,8})?)\.(\w+|\{[\w,]+\})$/, '').replace(/^\.\/|\/(\.\.\.|\*\*(\/\*)?)?$/g, ''),
  );
  if (inner === outer || inner.startsWith(`${outer}/`) || /^\/\*\*\/\*\.(test|spec)$/.test(outer.replace(inner, '')))
    return true;
  return wide !== '' && isWithinGlobLimits(wide) && picomatch.isMatch(narrow.replace(/^\.\//, ''), wide, { dot: true });
}
