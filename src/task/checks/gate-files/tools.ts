/* Knows the programs that check a project, and those that only start another. */

import { posix } from 'node:path';

/** A command without the programs that launch it: `jest --ci` for `npx jest --ci`. */
export interface ToolUse {
  /** The program, with its subcommand if it has those: `go test`. */
  tool: string;
  args: string[];
}

const wordsOf = (text: string): Set<string> => new Set(text.split(/,\s+/));

const TEST_RUNNERS = wordsOf(`jest, vitest, mocha, ava, tap, tape, uvu, jasmine, karma, borp, playwright, cypress,
  node --test, bun test, deno test, pytest, unittest, nose2, tox, nox, go test, gotestsum, ginkgo, cargo test,
  cargo nextest, mvn, gradle, rspec, rake, rails, cucumber, bats, ctest`);
const LINTERS = wordsOf(`eslint, biome, oxlint, prettier, xo, standard, stylelint, tsc, tsgo, vue-tsc, tsd, deno lint,
  deno check, ruff, flake8, pylint, mypy, pyright, black, isort, pre-commit, lint-staged, go vet, go build, gofmt,
  golangci-lint, staticcheck, cargo clippy, cargo fmt, cargo check, cargo build, rubocop, standardrb, shellcheck`);
/** Programs that prepare or report, and judge nothing. */
const CHORES =
  wordsOf(`echo, printf, true, :, exit, return, cd, pushd, popd, set, export, unset, local, shift, trap, read,
  sleep, wait, mkdir, rm, rimraf, del, del-cli, shx, cp, mv, ln, touch, chmod, cat, tee, ls, pwd, which, open, source, .,
  curl, wget, pip, pip3, gem, apt-get, rustup, npm, pnpm, yarn, bun, uv, poetry, bundle, go get, go install, go mod`);

const HAS_SUBCOMMANDS = wordsOf('go, cargo, deno, git');
/** The starts of commands that run the rest of the command. */
const LAUNCHERS =
  wordsOf(`npx, pnpx, bunx, uvx, env, cross-env, time, exec, command, sudo, timeout, xvfb-run, c8, nyc, dotenv,
  npm exec, pnpm exec, pnpm dlx, yarn exec, yarn dlx, uv run, poetry run, pipenv run, pdm run, hatch run, pipx run,
  bundle exec, coverage run, go tool`);
/** The options with which c8 and nyc judge the command that they run. */
const COVERAGE_OPTION = /^--(100|check-coverage|lines|branches)(=|$)/;
const ALIASES = new Map(
  Object.entries({
    mvnw: 'mvn',
    gradlew: 'gradle',
    gmake: 'make',
    nodejs: 'node',
    'py.test': 'pytest',
    _mocha: 'mocha',
  }),
);
export const INTERPRETERS = wordsOf('sh, bash, zsh, dash, source, ., node, tsx, ts-node, python, ruby, perl');

/** A word of a name such as `test:unit`, `run-checks.sh` or `lint`. */
const CHECK_WORD =
  /(^|[^a-z])(run|pre|post)?(tests?|specs?|lint|checks?|verify|validate|typecheck|ci|gate|vet|e2e)($|[^a-z])/i;
/** A word of a name such as `test:watch` or `ci:release`, which is no check after all. */
const OTHER_PURPOSE =
  /release|publish|version|watch|fix|debug|update|write|dev\b|\bui\b|open|clean|install|setup|bench/i;

export function isCheckName(name: string): boolean {
  return CHECK_WORD.test(name) && !OTHER_PURPOSE.test(name);
}

export function kindOfTool(tool: string): 'test' | 'lint' | 'chore' | undefined {
  if (TEST_RUNNERS.has(tool)) return 'test';
  if (LINTERS.has(tool)) return 'lint';
  return CHORES.has(tool) ? 'chore' : undefined;
}

export function toolUseOf(words: string[]): ToolUse {
  const [first = '', ...args] = words;
  const name = programName(first);
  const launched = launchedBy(name, args);
  if (launched?.length) return toolUseOf(launched);
  if (name === 'node' && args.includes('--test'))
    return { tool: 'node --test', args: args.filter((arg) => arg !== '--test') };
  if (HAS_SUBCOMMANDS.has(name) || (name === 'bun' && args[0] === 'test')) {
    const at = args.findIndex((arg) => !/^[-+$]/.test(arg));
    return { tool: `${name} ${args[at] ?? ''}`, args: args.slice(at + 1) };
  }
  // A script of the project's own keeps its path.
  const isOwnScript = first.includes('/') && !kindOfTool(name) && !INTERPRETERS.has(name);
  return { tool: isOwnScript ? first : name, args };
}

function programName(word: string): string {
  const name = posix
    .basename(word.replace(/^\$\{\w+\}(?=\w)/, ''))
    .replace(/(?<=\w)@.*|(?<=^python)[\d.]+$|(?<=^(jest|mocha|vitest|eslint))\.[cm]?js$/, '');
  return ALIASES.get(name) ?? name;
}

function launchedBy(name: string, args: string[]): string[] | undefined {
  if (name === 'python' && args.includes('-m')) return args.slice(args.indexOf('-m') + 1);
  const isPair = LAUNCHERS.has(`${name} ${args[0]}`);
  const rest = isPair ? args.slice(1) : args;
  const known = rest.findIndex((arg) => isKnownProgram(programName(arg)));
  if (name === 'node') return rest[known]?.includes('node_modules/') ? rest.slice(known) : undefined;
  if (!isPair && !LAUNCHERS.has(name)) return undefined;
  // The launcher's own options may take values, so a program that is known is preferred to the first operand.
  const start = known === -1 ? rest.findIndex((arg) => !/^(-|\w+=|\d+$)/.test(arg)) : known;
  if (start === -1) return undefined;
  const own = rest.slice(0, start);
  const judging = own.filter((arg, at) => COVERAGE_OPTION.test(/^\d+$/.test(arg) ? (own[at - 1] ?? '') : arg));
  return [...rest.slice(start), ...judging];
}

function isKnownProgram(name: string): boolean {
  return TEST_RUNNERS.has(name) || LINTERS.has(name) || /^(npm|pnpm|yarn|node|python)$/.test(name);
}
