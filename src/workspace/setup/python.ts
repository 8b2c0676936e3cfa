/* Infers the `setup` command that installs a Python project's packages. */
import { parse, TomlError } from 'smol-toml';
import * as z from 'zod';
import { shellWord } from '../../core/shell-word.ts';
import { mentions, type Installer, type PackageFolder } from './package-folder.ts';

/** Tools that a gate may run even though the project does not declare them. */
export const PYTHON_TOOLS = 'pytest ruff mypy pyright flake8 pylint black isort coverage tox nox'.split(' ');
const RUNS_PYTHON = /\b(python[\d.]*|pip3?|uv|poetry)\b|\.py\b/;
const RUNS_PIP = /(?<!\/)\bpip3? +(install|sync)\b|\bsetup\.py +(develop|install)\b/;
const MAKES_ENVIRONMENT = /venv|virtualenv|\b(uv +(sync|run)|poetry|pipenv|pdm|hatch|conda|mamba|micromamba|pixi)\b/;
const NEW_VENV = 'python3 -m venv .venv';

/** Usual names of the extras, groups and requirements files that tests need. The first row that matches the project is used. */
const FOR_TESTS = [
  ['test', 'tests', 'testing'],
  ['dev', 'develop', 'development'],
];

const strings = z.array(z.string()).catch([]);
const pyprojectSchema = z.object({
  'build-system': z.unknown().optional(),
  project: z
    .object({ dependencies: strings, 'optional-dependencies': z.record(z.string(), strings).catch({}) })
    .optional()
    .catch(undefined),
  'dependency-groups': z
    .record(z.string(), z.array(z.union([z.string(), z.object({ 'include-group': z.string() })])))
    .catch({}),
});
type Pyproject = z.infer<typeof pyprojectSchema>;

export const installPythonPackages: Installer = async (folder) => {
  const { commands, manifests } = folder;
  const isNeeded = RUNS_PYTHON.test(commands) || mentions(commands, PYTHON_TOOLS);
  if (!isNeeded || folder.isCopied('.venv') || folder.isCopied('venv')) return undefined;
  const { toml, extras, groups } = await readPyproject(folder);
  const uses = async (tool: string): Promise<boolean> =>
    (manifests.includes(`${tool}.lock`) || (manifests.includes('pyproject.toml') && mentions(commands, [tool]))) &&
    folder.hasProgram(tool);

  const flags = (flag: string, values: string[]): string[] => values.map((value) => `${flag} ${value}`);
  if (await uses('uv')) return ['uv sync', ...flags('--extra', extras), ...flags('--group', groups)].join(' ');
  if (await uses('poetry')) return ['poetry install', ...flags('--extras', extras)].join(' ');

  const files = flags('-r', requirementsFiles(manifests).map(shellWord));
  const packages = [...(await ownPackages(folder, toml, extras)), ...packagesOfGroups(toml, groups)];
  if (files.length + packages.length === 0) return undefined;
  const wanted = new Set([...packages, ...toolsIn(commands)].map(shellWord));
  // Install the requirements files in a separate pip command: if a file has hashes, pip refuses any other package that has none.
  const installs = [files, [...wanted]].filter((words) => words.length > 0);
  return [NEW_VENV, ...installs.map((words) => `.venv/bin/pip install ${words.join(' ')}`)].join(' && ');
};

/**
 * Gives a `setup` that runs pip a virtual environment in the worktree, so that the user's own is not changed. The command may assume that
 * the test tools are installed, so any that it leaves out are added. `scripts` is the text of `setup` and its scripts.
 */
export async function withOwnVenv(setup: string, scripts: string, folder: PackageFolder): Promise<string> {
  if (!RUNS_PIP.test(scripts) || MAKES_ENVIRONMENT.test(scripts)) return setup;
  const tools = toolsIn(folder.commands);
  if (tools.length === 0) return `${NEW_VENV} && ${setup}`;
  const { toml, extras, groups } = await readPyproject(folder);
  const files = requirementsFiles(folder.manifests).flatMap((path) => ['-r', path]);
  const wanted = new Set([...packagesOfExtras(toml, extras), ...packagesOfGroups(toml, groups), ...tools]);
  const hasTools = tools.map((tool) => `test -e .venv/bin/${tool}`).join(' && ');
  const install = `.venv/bin/pip install ${[...files, ...wanted].map(shellWord).join(' ')}`;
  return `${NEW_VENV} && (eval ${shellWord(setup)}) && { ${hasTools} || ${install}; }`;
}

function toolsIn(commands: string): string[] {
  return PYTHON_TOOLS.filter((tool) => mentions(commands, [tool]));
}

/** A folder's pyproject.toml, with the names of the extras and groups that its tests need. */
async function readPyproject(folder: PackageFolder): Promise<{ toml: Pyproject; extras: string[]; groups: string[] }> {
  const toml = parsePyproject(folder.manifests.includes('pyproject.toml') ? await folder.read('pyproject.toml') : '');
  const extras = namesForTests(Object.keys(toml.project?.['optional-dependencies'] ?? {}));
  return { toml, extras, groups: namesForTests(Object.keys(toml['dependency-groups'])) };
}

/** Parses a pyproject.toml. An invalid file counts as empty, since the gate will report what is wrong with it. */
function parsePyproject(text: string): Pyproject {
  try {
    return pyprojectSchema.parse(parse(text.trim()));
  } catch (error) {
    if (error instanceof TomlError) return pyprojectSchema.parse({});
    throw error;
  }
}

function namesForTests(names: string[]): string[] {
  return FOR_TESTS.map((row) => row.filter((name) => names.includes(name))).find((row) => row.length > 0) ?? [];
}

function requirementsFiles(manifests: string[]): string[] {
  const kindOf = (path: string): string | undefined =>
    /^(?:requirements[-_./](\w+)|(\w+)[-_]requirements)\.txt$/.exec(path)?.slice(1).find(Boolean);
  const kinds = ['base', ...namesForTests(manifests.flatMap((path) => kindOf(path) ?? []))];
  return manifests.filter((path) => path === 'requirements.txt' || kinds.includes(kindOf(path) ?? ''));
}

/** The pip arguments that install the project itself or, for an application, only its dependencies. */
async function ownPackages(folder: PackageFolder, toml: Pyproject, extras: string[]): Promise<string[]> {
  const { project, 'build-system': buildSystem } = toml;
  if (buildSystem || folder.manifests.includes('setup.py') || (project && (await folder.exists('src')))) {
    // Only setuptools knows the extras of a `setup.py`, so ask for the usual ones: pip skips an extra that does not exist.
    const wanted = project ? extras : ['test', 'tests', 'testing'];
    return ['-e', wanted.length > 0 ? `.[${wanted.join(',')}]` : '.'];
  }
  return [...(project?.dependencies ?? []), ...packagesOfExtras(toml, extras)];
}

function packagesOfExtras({ project }: Pyproject, names: string[]): string[] {
  return names.flatMap((name) => project?.['optional-dependencies'][name] ?? []);
}

/** Expands dependency groups into their packages, because only a recent pip can read groups itself. */
function packagesOfGroups({ 'dependency-groups': groups }: Pyproject, names: string[]): string[] {
  const wanted = new Set(names);
  const packages: string[] = [];
  for (const name of wanted) {
    for (const entry of groups[name] ?? []) {
      if (typeof entry === 'string') packages.push(entry);
      else wanted.add(entry['include-group']);
    }
  }
  return packages;
}
