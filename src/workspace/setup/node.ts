/* Infers the `setup` command that installs a Node project's packages. */
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import { mentions, type Installer, type PackageFolder } from './package-folder.ts';

export const NODE_PROGRAMS = 'node npm npx pnpm pnpx yarn bun bunx corepack node_modules'.split(' ');
/** Common programs whose names differ from their packages' names. */
const RENAMED_PROGRAMS = 'tsc playwright biome commitlint ng nest'.split(' ');

const names = z.record(z.string(), z.string()).catch({});
const manifestSchema = z.object({
  dependencies: names,
  devDependencies: names,
  optionalDependencies: names,
  scripts: names,
  workspaces: z.unknown().optional(),
  packageManager: z.string().catch(''),
});
type Manifest = z.infer<typeof manifestSchema>;

/** Parses a package.json. An invalid file counts as empty, since the gate will report what is wrong with it. */
export function parsePackageJson(text: string): Manifest {
  return parseJson(text.trim(), manifestSchema) ?? manifestSchema.parse({});
}

export const installNodePackages: Installer = async (folder) => {
  if (!folder.manifests.includes('package.json') || folder.isCopied('node_modules')) return undefined;
  const manifest = parsePackageJson(await folder.read('package.json'));
  const { dependencies, devDependencies, optionalDependencies, scripts, workspaces } = manifest;
  const packages = Object.keys({ ...dependencies, ...devDependencies, ...optionalDependencies });
  const isWorkspace = workspaces !== undefined || folder.manifests.includes('pnpm-workspace.yaml');
  if (packages.length === 0 && !isWorkspace && !scripts.prepare) return undefined;
  const isNeeded = mentions(folder.commands, [...NODE_PROGRAMS, ...RENAMED_PROGRAMS, ...packages]);
  return isNeeded ? installCommand(folder, manifest) : undefined;
};

async function installCommand(folder: PackageFolder, { packageManager }: Manifest): Promise<string> {
  const has = (...files: string[]): boolean => files.some((file) => folder.manifests.includes(file));
  const locked = {
    pnpm: has('pnpm-lock.yaml'),
    yarn: has('yarn.lock'),
    bun: has('bun.lock', 'bun.lockb'),
    npm: has('package-lock.json', 'npm-shrinkwrap.json'),
  };
  const managers = ['pnpm', 'yarn', 'bun', 'npm'] as const;
  const manager =
    managers.find((name) => packageManager.startsWith(`${name}@`)) ??
    managers.find((name) => locked[name] && mentions(folder.commands, [name])) ??
    managers.find((name) => locked[name]) ??
    managers.find((name) => mentions(folder.commands, [name])) ??
    (has('pnpm-workspace.yaml') ? 'pnpm' : 'npm');
  if (manager === 'npm') return locked.npm ? 'npm ci' : 'npm install --no-package-lock';
  const frozen = manager === 'yarn' && has('.yarnrc.yml') ? ' --immutable' : ' --frozen-lockfile';
  return `${manager} install${locked[manager] ? frozen : ''}`;
}
