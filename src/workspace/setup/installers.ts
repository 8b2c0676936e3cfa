import { installNodePackages, NODE_PROGRAMS } from './node.ts';
import { mentions, type Installer } from './package-folder.ts';
import { installPythonPackages } from './python.ts';

/** A module cannot be resolved by its siblings until it is built, so that failure is passed over. */
const MAVEN_DOWNLOADS = '-B -q --fail-never dependency:go-offline';

/** An installer for a language that needs only one command. The first of its manifests that a folder has gives it. */
function simple(programs: string, commandByManifest: Record<string, string>): Installer {
  return async ({ manifests, commands }) =>
    mentions(commands, programs.split(' '))
      ? Object.entries(commandByManifest).find(([manifest]) => manifests.includes(manifest))?.[1]
      : undefined;
}

export const INSTALLERS: Installer[] = [
  installNodePackages,
  installPythonPackages,
  simple('go golangci-lint gotestsum staticcheck', { 'go.mod': 'go mod download' }),
  simple('cargo', { 'Cargo.toml': 'cargo fetch' }),
  simple('mvn mvnw', { mvnw: `./mvnw ${MAVEN_DOWNLOADS}`, 'pom.xml': `mvn ${MAVEN_DOWNLOADS}` }),
  simple('gradle gradlew', {
    gradlew: './gradlew --quiet dependencies',
    'build.gradle': 'gradle --quiet dependencies',
    'build.gradle.kts': 'gradle --quiet dependencies',
  }),
  simple('bundle rake rspec rails rubocop ruby', {
    Gemfile: 'bundle config set --local path vendor/bundle && bundle install',
  }),
];

const PACKAGE_MANAGERS = [...NODE_PROGRAMS, ...'pip pip3 uv poetry go cargo mvn gradle bundle composer mix'.split(' ')];

export function runsPackageManager(command: string): boolean {
  return mentions(command, PACKAGE_MANAGERS);
}

/** Whether a command is one call of an installer, with no build after it. */
export function onlyInstalls(command: string): boolean {
  return /^((npm|pnpm|yarn|bun|poetry|bundle)( (ci|i|install))?|uv sync)( --?[\w=-]+)*$/.test(command.trim());
}
