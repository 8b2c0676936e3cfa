import { join } from 'node:path';
import { textIfReadable } from '../core/project-file.ts';
import { NO_GATE, type PlanWarning, type Task } from '../plan/plan.ts';

const SEARCHED_BYTES = 256 * 1024;

/** Files that suggest a test command. The first row applies whose file exists and matches the row's pattern, if it has one. */
const TEST_COMMANDS: [file: string, command: string, pattern?: RegExp][] = [
  ['Makefile', 'make test', /^test\s*:/m],
  ['justfile', 'just test', /^test\b.*:/m],
  ['Cargo.toml', 'cargo test'],
  ['go.mod', 'go test ./...'],
  ['uv.lock', 'uv run pytest'],
  ['poetry.lock', 'poetry run pytest'],
  ['manage.py', 'python manage.py test'],
  ['pytest.ini', 'pytest'],
  ['pyproject.toml', 'pytest'],
  ['setup.py', 'pytest'],
  ['requirements.txt', 'pytest', /pytest/],
  ['gradlew', './gradlew test'],
  ['pom.xml', 'mvn test'],
  ['.rspec', 'bundle exec rspec'],
  ['Rakefile', 'bundle exec rake test'],
  ['mix.exs', 'mix test'],
  ['pubspec.yaml', 'flutter test', /flutter/],
  ['pubspec.yaml', 'dart test'],
  ['Package.swift', 'swift test'],
  ['deno.json', 'deno test'],
  ['composer.json', 'composer test', /"test"\s*:/],
];

const NODE_RUNNERS = [
  ['pnpm-lock.yaml', 'pnpm test'],
  ['yarn.lock', 'yarn test'],
  ['bun.lock', 'bun run test'],
  ['bun.lockb', 'bun run test'],
] as const;

export function noGateWarnings(tasks: Task[], planGate: string | undefined, project: string): PlanWarning[] {
  if (planGate || !tasks.some(({ verify = NO_GATE, plan }) => verify === NO_GATE && !plan)) return [];
  const command = likelyTestCommand(project);
  const advice = command
    ? `This project's tests probably run with \`${command}\`: pass --verify "${command}", or add \`verify:\` to the front matter.`
    : 'Pass --verify, or add `verify:` to the front matter.';
  return [{ line: 1, message: `the plan has no gate, so work is accepted unchecked. ${advice}` }];
}

/** Guesses the test command from the files at the project's root. The guess is only suggested to the user, never run. */
function likelyTestCommand(project: string): string | undefined {
  const hasFile = (file: string, pattern?: RegExp): boolean => {
    const text = textIfReadable(join(project, file), { root: project, maxBytes: SEARCHED_BYTES, cut: true });
    return text !== undefined && (pattern?.test(text) ?? true);
  };
  // `npm init` writes a test script that only fails.
  if (hasFile('package.json', /"test"\s*:\s*"(?!echo \\"Error: no test)/)) {
    return NODE_RUNNERS.find(([lockfile]) => hasFile(lockfile))?.[1] ?? 'npm test';
  }
  return TEST_COMMANDS.find(([file, , pattern]) => hasFile(file, pattern))?.[1];
}
