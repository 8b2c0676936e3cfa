/* For each language, the rule that infers the command which installs a project's packages. */
import { installNodePackages, NODE_PROGRAMS } from './node.ts';
import { mentions, type Installer } from './package-folder.ts';
import { installPythonPackages } from './python.ts';

/** `--fail-never`, because Maven cannot resolve a sibling module until that module has been built. */
const MAVEN_DOWNLOADS = '-B -q --fail-never dependency:go-offline';

/** An installer that applies if a gate or hook mentions one of `programs`. The first manifest that the folder has picks the command. */
function singleCommand(programs: string, commandByManifest: Record<string, string>): Installer {
  return async ({ manifests, commands }) =>
    mentions(commands, programs.split(' '))
      ? Object.entries(commandByManifest).find(([manifest]) => manifests.includes(manifest))?.[1]
      : undefined;
}

export const INSTALLERS: Installer[] = [
  installNodePackages,
  installPythonPackages,
  singleCommand('go golangci-lint gotestsum staticcheck', { 'go.mod': 'go mod download' }),
  singleCommand('cargo', { 'Cargo.toml': 'cargo fetch' }),
  singleCommand('mvn mvnw', { mvnw: `./mvnw ${MAVEN_DOWNLOADS}`, 'pom.xml': `mvn ${MAVEN_DOWNLOADS}` }),
  singleCommand('gradle gradlew', {
    gradlew: './gradlew --quiet dependencies',
    'build.gradle': 'gradle --quiet dependencies',
    'build.gradle.kts': 'gradle --quiet dependencies',
  }),
  singleCommand('bundle rake rspec rails rubocop ruby', {
    Gemfile: 'bundle config set --local path vendor/bundle && bundle install',
  }),
];

const PACKAGE_MANAGERS = [...NODE_PROGRAMS, ...'pip pip3 uv poetry go cargo mvn gradle bundle composer mix'.split(' ')];

export function runsPackageManager(command: string): boolean {
  return mentions(command, PACKAGE_MANAGERS);
}

/** Whether a command is a single package install, with no build step after it. */
export function onlyInstalls(command: string): boolean {
  return /^((npm|pnpm|yarn|bun|poetry|bundle)( (ci|i|install))?|uv sync)( --?[\w=-]+)*$/.test(command.trim());
}
