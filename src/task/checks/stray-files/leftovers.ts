/* Recognises, by their paths, what tools and workers leave behind: installed packages, caches and scratch files. */

import { posix } from 'node:path';
import { dependencyFolderOf } from '../../../workspace/setup/manifests.ts';

const CACHE_FOLDERS = new Set(
  `.pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .eggs htmlcov site-packages .ipynb_checkpoints .gradle
   .nyc_output .next .nuxt .svelte-kit .turbo .parcel-cache .pnpm-store .cache .sass-cache .terraform
   bower_components`.split(/\s+/),
);
/** Folders whose names are also used for source code, by what only a tool puts in them. */
const OUTPUT_FOLDERS = [
  /(?<=^|\/)target\/(?=(debug|release|classes|test-classes|surefire-reports|maven-status)\/|\.rustc_info|CACHEDIR)/,
  /(?<=^|\/)build\/(?=(classes|test-results|tmp|reports)\/)/,
  /(?<=^|\/)coverage\/(?=lcov|tmp\/|coverage-final\.json|clover\.xml|\.resultset)/,
];
/** The folder of a virtual environment or of a conda one. It may have any name, and so is known by a file in it. */
const PYTHON_ENVIRONMENT = /^.+\/(?=(?:pyvenv\.cfg|conda-meta\/history)$)/;

/** Files that an editor, a merge, a crash or a run leaves. */
const BY_PRODUCTS = [
  /\.(orig|rej|bak|old|sw[op]|tmp|temp|log|pid|pyc|stackdump|cpuprofile|heapsnapshot|tsbuildinfo)$/,
  /~$|^\.?#|\.log\.\d+$|_(backup|base|local|remote)_\d+\./,
  /^(nohup\.out|a\.out|\.ds_store|thumbs\.db|\.coverage|coverage\.out|\.eslintcache|core\.\d+)$/,
];

/** Names that say that a file is throwaway, wherever it is. */
const THROWAWAY =
  /^[._]?(scratch(pad)?|tmp(?!l)\w*|temp\d*|debug|untitled\d*|delete_?me)$|^[._]?(scratch|tmp)[_-]|[_-]scratch$/;
/** Names that say so only at the project's root, since a module deeper down may well be called `debug_toolbar`. */
const THROWAWAY_AT_ROOT = /^(debug|temp|try|repro|reproduce|quick_?test)([_-]|\d*$)|[_-](debug|tmp|temp|old|backup)$/;
const CAPTURED_OUTPUT = /^(test[_-])?(out|output|stdout|stderr|log)\.txt$/;
const THROWAWAY_FOLDER = /^\.?(tmp|temp|scratch)\/(?!\.(git)?keep$|\.gitignore$)/;

/** The folder of installed packages, cached data or a tool's output that contains `path`, with a trailing slash. */
export function generatedFolderOf(path: string): string | undefined {
  const folders = path.split('/').slice(0, -1);
  const depth = folders.findIndex((folder) => CACHE_FOLDERS.has(folder)) + 1;
  const output = OUTPUT_FOLDERS.map((pattern) => pattern.exec(path)).find(Boolean);
  return (
    dependencyFolderOf(path) ??
    (depth > 0 ? `${folders.slice(0, depth).join('/')}/` : undefined) ??
    (output ? path.slice(0, output.index + output[0].length) : undefined)
  );
}

/** The Python environments that `paths` make up, each with a trailing slash. */
export function environmentsAmong(paths: string[]): string[] {
  return paths.flatMap((path) => PYTHON_ENVIRONMENT.exec(path)?.[0] ?? []);
}

export function isByProduct(path: string): boolean {
  const name = posix.basename(path).toLowerCase();
  return BY_PRODUCTS.some((pattern) => pattern.test(name));
}

export function hasScratchName(path: string): boolean {
  const { dir, base, name } = posix.parse(path.toLowerCase());
  if (THROWAWAY_FOLDER.test(path)) return true;
  // Documentation, a picture or a setting of a build may be about debugging.
  if (dir !== '' && /\.(mdx?|rst|adoc|html|svg|png|keystore|xcconfig|ya?ml)$/.test(base) && !name.includes('scratch'))
    return false;
  return THROWAWAY.test(name) || (dir === '' && (THROWAWAY_AT_ROOT.test(name) || CAPTURED_OUTPUT.test(base)));
}
