/* The environment of a command in a worktree: no variable leads to the user's checkout, and what `setup` installed comes first. */
import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { isUnder, withFolderReplaced } from '../../core/paths.ts';
import { CHECKOUT_VARIABLE, WORKTREE_VARIABLE } from '../protocol.ts';
import { CREDENTIAL_VARIABLES, type Command } from '../sandbox/wrap-command.ts';
import { basePythonFolder, checkoutImportsOf, venvIn, venvOfPathEntry } from './python-venvs.ts';

type Env = NodeJS.ProcessEnv;
/** Gives a variable's value with each path in the checkout replaced by the same path in the worktree. */
type Redirect = (value: string) => string;

/** Variables that keep their paths in the checkout: myco sets git's itself, and the worktree has no copy of a temporary folder. */
const NEVER_REDIRECTED = /^(GIT_|TMPDIR$)/;

/** Variables that make Poetry and Pipenv keep their environments in the worktree. */
const IN_PROJECT_VENVS = { POETRY_VIRTUALENVS_IN_PROJECT: 'true', PIPENV_VENV_IN_PROJECT: '1' };

/** Gives a command the environment of the worktree that `WORKTREE_VARIABLE` names, if that variable is set. */
export function inWorktree({ argv, cwd, env: given }: Command, isConfined: boolean): Command {
  const { [WORKTREE_VARIABLE]: worktree, [CHECKOUT_VARIABLE]: checkout, ...env } = given;
  if (!worktree) return { argv, cwd, env };
  const changes = Object.entries<string | undefined>({
    ...envChangesFor(env, worktree, checkout),
    // With no sandbox, nothing else keeps pip out of the user's own Python.
    ...(!isConfined && { PIP_REQUIRE_VIRTUALENV: 'true' }),
  });
  const newPath = changes.find(([name]) => name === 'PATH')?.[1]?.split(':') ?? [];
  const PATH = newPath.filter((path) => isAbsolute(path) && !isUnder(path, worktree)).join(':');
  const kept = Object.entries(env).filter(([name]) => !changes.some(([changed]) => changed === name));
  // `env` applies the changes inside the sandbox. Applied outside, they would let a worker replace the sandbox program or its libraries.
  const settings = changes.flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  return { argv: ['/usr/bin/env', ...settings, ...argv], cwd, env: { ...Object.fromEntries(kept), PATH } };
}

/** The variables to change for a command in a worktree. An undefined value removes its variable. */
function envChangesFor(env: Env, worktree: string, checkout: string | undefined): Env {
  // If the checkout holds the home folder, nothing is redirected: the user's tools are in it, and the worktree lacks them.
  const source = checkout && !isUnder(env.HOME ?? '/', checkout) ? checkout : undefined;
  const redirect: Redirect = (value) => (source ? redirected(value, source, worktree) : value);
  const moved = Object.entries(env)
    .filter(([name]) => !NEVER_REDIRECTED.test(name) && !CREDENTIAL_VARIABLES.test(name))
    .map(([name, value = '']) => [name, redirect(value)] as const)
    .filter(([name, value]) => value !== env[name]);
  return {
    ...Object.fromEntries(moved),
    ...IN_PROJECT_VENVS,
    ...searchPaths(env, worktree, source, redirect),
    // Tasks that shared a build folder or an environment would run each other's builds.
    ...(env.CARGO_TARGET_DIR && { CARGO_TARGET_DIR: join(worktree, 'target') }),
    ...(env.UV_PROJECT_ENVIRONMENT && { UV_PROJECT_ENVIRONMENT: join(worktree, '.venv') }),
  };
}

/** The search-path variables. A user's virtual environment that would import from the checkout is replaced by its base Python. */
function searchPaths(env: Env, worktree: string, checkout: string | undefined, redirect: Redirect): Env {
  const own = venvIn(worktree, env.VIRTUAL_ENV && redirect(env.VIRTUAL_ENV));
  const sources: string[] = [];
  const usual = (env.PATH ?? '').split(':').flatMap((entry) => {
    const venv = venvOfPathEntry(entry);
    const imports = venv && checkout ? checkoutImportsOf(venv, checkout) : undefined;
    if (!venv || (!imports && redirect(entry) === entry)) return redirect(entry);
    sources.push(...(imports ?? []).map(redirect));
    return [...(redirect(entry) === entry ? [] : [redirect(entry)]), basePythonFolder(venv)];
  });
  const installed = [join(own ?? join(worktree, '.venv'), 'bin'), join(worktree, 'node_modules', '.bin')];
  const pythonPath = [redirect(env.PYTHONPATH ?? ''), ...(own ? [] : sources)].filter(Boolean).join(':');
  return {
    PATH: [...new Set([...installed, ...usual])].join(':'),
    VIRTUAL_ENV: own,
    ...(pythonPath && { PYTHONPATH: pythonPath }),
  };
}

function redirected(value: string, checkout: string, worktree: string): string {
  const redirectEntry = (entry: string): string => {
    if (isUnder(entry, worktree)) return entry;
    if (!isAbsolute(entry) || !existsSync(entry)) return withFolderReplaced(entry, checkout, worktree);
    // Resolve links first: an entry may reach the checkout through a link, or be a link in the checkout to tools outside it.
    const real = realpathSync.native(entry);
    if (isUnder(real, checkout)) return join(worktree, relative(checkout, real));
    return isUnder(entry, checkout) ? real : entry;
  };
  return value.includes('/') ? value.split(':').map(redirectEntry).join(':') : value;
}
