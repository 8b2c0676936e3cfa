import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { isUnder, withFolderReplaced } from '../../core/paths.ts';
import { CHECKOUT_VARIABLE, WORKTREE_VARIABLE } from '../protocol.ts';
import { CREDENTIAL_VARIABLES, type Command } from '../sandbox/enclose.ts';
import { basePythonFolder, checkoutImportsOf, venvIn, venvOfPathEntry } from './python-venvs.ts';

/* The environment of a command in a worktree: nothing in it leads to the user's checkout, and what `setup` installed comes first. */

type Env = NodeJS.ProcessEnv;
/** Gives a variable's value with each path in the checkout replaced by the same path in the worktree. */
type Redirect = (value: string) => string;

/** myco sets git's variables itself, and a temporary folder would be missing from the worktree. */
const NEVER_REDIRECTED = /^(GIT_|TMPDIR$)/;

/** These make Poetry and Pipenv keep their environments in the worktree. */
const OWN_INSTALLS = {
  POETRY_VIRTUALENVS_IN_PROJECT: 'true',
  PIPENV_VENV_IN_PROJECT: '1',
};

/** Gives a command the environment of the worktree that `WORKTREE_VARIABLE` names. Without that variable, it changes nothing. */
export function inWorktree({ argv, cwd, env: given }: Command, isConfined: boolean): Command {
  const { [WORKTREE_VARIABLE]: worktree, [CHECKOUT_VARIABLE]: checkout, ...env } = given;
  if (!worktree) return { argv, cwd, env };
  const changes = Object.entries<string | undefined>({
    ...changesFor(env, worktree, checkout),
    // With no sandbox, nothing else keeps pip out of the user's own Python.
    ...(!isConfined && { PIP_REQUIRE_VIRTUALENV: 'true' }),
  });
  const outside = changes.find(([name]) => name === 'PATH')?.[1]?.split(':') ?? [];
  const kept = Object.entries(env).filter(([name]) => !changes.some(([changed]) => changed === name));
  // `env` makes the changes inside the sandbox. Outside it, they would let a worker supply the sandbox's own program or libraries.
  const settings = changes.flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  return {
    argv: ['/usr/bin/env', ...settings, ...argv],
    cwd,
    env: { ...Object.fromEntries(kept), PATH: outside.filter((path) => isOutside(path, worktree)).join(':') },
  };
}

/** An undefined value removes its variable. */
function changesFor(env: Env, worktree: string, checkout: string | undefined): Env {
  // A checkout that holds the home folder holds all of the user's tools too.
  const source = checkout && !isUnder(env.HOME ?? '/', checkout) ? checkout : undefined;
  const redirect: Redirect = (value) => (source ? redirected(value, source, worktree) : value);
  const moved = Object.entries(env)
    .filter(([name]) => !NEVER_REDIRECTED.test(name) && !CREDENTIAL_VARIABLES.test(name))
    .map(([name, value = '']) => [name, redirect(value)] as const)
    .filter(([name, value]) => value !== env[name]);
  return {
    ...Object.fromEntries(moved),
    ...OWN_INSTALLS,
    ...searchPaths(env, worktree, source, redirect),
    // Tasks that shared one of these would run each other's builds.
    ...(env.CARGO_TARGET_DIR && { CARGO_TARGET_DIR: join(worktree, 'target') }),
    ...(env.UV_PROJECT_ENVIRONMENT && { UV_PROJECT_ENVIRONMENT: join(worktree, '.venv') }),
  };
}

/** A virtual environment of the user's that would import from the checkout gives way to the Python that it was made from. */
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
    // The user may have reached the checkout through a link, and a link in it may lead to tools that are not the project's.
    const real = realpathSync.native(entry);
    if (isUnder(real, checkout)) return join(worktree, relative(checkout, real));
    return isUnder(entry, checkout) ? real : entry;
  };
  return value.includes('/') ? value.split(':').map(redirectEntry).join(':') : value;
}

function isOutside(path: string, worktree: string): boolean {
  return isAbsolute(path) && !isUnder(path, worktree);
}
