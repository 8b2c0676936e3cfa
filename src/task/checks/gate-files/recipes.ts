/* Reads the named commands of a package.json, a Makefile, a justfile, a Rakefile or a tox.ini. */

import { posix } from 'node:path';
import * as z from 'zod';
import { parseJson } from '../../../core/json.ts';
import { getOrCreate } from '../../../core/maps.ts';
import { withoutBomOrCr } from '../changed-lines.ts';
import { settingsOfIni } from './formats.ts';

export interface Recipe {
  /** The recipes that run along with this one, if they exist. */
  needs: string[];
  /** Shell scripts, each of which must succeed. */
  scripts: string[];
}

export type Recipes = Map<string, Recipe>;

const READERS: [name: RegExp, read: (text: string) => Recipes][] = [
  [/^package\.json$/, packageScripts],
  [/^(GNUm|M|m)akefile$|\.mk$|^\.?[Jj]ustfile$/, targets],
  [/^Rakefile$/, rakeTasks],
  [/^tox\.ini$/, toxEnvironments],
];

const manifestSchema = z.object({ scripts: z.record(z.string(), z.unknown()) });
/** What `npm init` writes. */
const PLACEHOLDER = 'no test specified';
const VARIABLE_DEFINITION = /^(?:export )?([\w.-]+) *([:?+]{0,2})= *(.*)$/;
const VARIABLE = /\$[({]([\w.-]+)[)}]|\{\{ ?([\w-]+) ?\}\}/g;
const LONGEST_LINE = 10_000;

export function hasRecipes(path: string): boolean {
  return READERS.some(([name]) => name.test(posix.basename(path)));
}

export function recipesOf(path: string, text = ''): Recipes {
  const [, read] = READERS.find(([name]) => name.test(posix.basename(path))) ?? [];
  return read?.(withoutBomOrCr(text)) ?? new Map<string, Recipe>();
}

function packageScripts(text: string): Recipes {
  const recipes: Recipes = new Map();
  for (const [name, script] of Object.entries(parseJson(text, manifestSchema)?.scripts ?? {})) {
    if (typeof script !== 'string') continue;
    const isPlaceholder = script.startsWith('echo') && script.includes(PLACEHOLDER);
    recipes.set(name, { needs: [`pre${name}`, `post${name}`], scripts: isPlaceholder ? [] : [script] });
  }
  return recipes;
}

/** The targets of a Makefile or a justfile, with the first one first. */
function targets(text: string): Recipes {
  const lines = text.replaceAll('\\\n', ' ').split('\n');
  const expand = variableExpander(lines);
  const ignoresAll = /^\.IGNORE:|^MAKEFLAGS.*(\s-i\b|--ignore-errors)|^SHELL *:?= *\S*true$/m.test(text);
  const recipes: Recipes = new Map();
  let current: Recipe[] = [];
  for (const [at, line] of lines.entries()) {
    if (/^\s/.test(line)) {
      for (const recipe of current) recipe.scripts.push(asScript(expand(line), ignoresAll));
      continue;
    }
    // `NAMES: NEEDS; COMMAND`
    const [, names, needs = '', inline] = /^@?([^#:]+)::?(?![:=])([^#;]*)(?:;(.*))?/.exec(expand(line)) ?? [];
    if (names === undefined || VARIABLE_DEFINITION.test(line)) continue;
    const named = names.split(/\s+/).filter((name) => /^\w/.test(name));
    current = named.map((name) => getOrCreate(recipes, name, () => ({ needs: [], scripts: [] })));
    for (const recipe of current) {
      recipe.needs.push(...needs.split(/\s+/).filter(Boolean));
      // Of two recipes for one target, make runs the later.
      if (inline !== undefined || lines[at + 1]?.startsWith('\t')) recipe.scripts = [];
      if (inline) recipe.scripts.push(asScript(inline, ignoresAll));
    }
  }
  return recipes;
}

function variableExpander(lines: string[]): (line: string) => string {
  const values = new Map([['MAKE', 'make']]);
  const expand = (line: string): string =>
    line
      .replace(VARIABLE, (_, make?: string, just?: string) => values.get(make ?? just ?? '') ?? `\${${make ?? just}}`)
      .slice(0, LONGEST_LINE);
  for (const line of lines) {
    const [, name, operator, value = ''] = VARIABLE_DEFINITION.exec(line) ?? [];
    if (name) values.set(name, `${operator === '+' ? (values.get(name) ?? '') : ''} ${expand(value)}`.trim());
  }
  return expand;
}

/** A line that starts with `-` may fail, in make, just and tox alike. */
function asScript(line: string, mayFail = false): string {
  const [prefix = ''] = /^[\s@+-]*/.exec(line) ?? [];
  // `$(info …)` is make's own, and no command.
  const script = line
    .slice(prefix.length)
    .replace(/^\$\((info|warning) .*/, '')
    .replaceAll('$$', '$');
  return mayFail || prefix.includes('-') ? `{ ${script}\n} || true` : script;
}

/** The commands that a Rakefile's tasks start. */
function rakeTasks(text: string): Recipes {
  const recipes: Recipes = new Map();
  let current: Recipe | undefined;
  for (const line of text.split('\n').map((each) => each.trim())) {
    const [, name, needs = ''] = /^task[ (]+[:"']?(\w+)(.*)/.exec(line) ?? [];
    if (name) recipes.set(name, (current = { needs: needs.match(/\w+/g) ?? [], scripts: [] }));
    const [, program, , command] = /^(sh|ruby)[ (](["'])(.*)\2/.exec(line) ?? [];
    if (command)
      current?.scripts.push(asScript(program === 'ruby' ? `ruby ${command}` : command, line.includes(' rescue ')));
  }
  return recipes;
}

/** The commands of each environment in a tox.ini. The default one, `[testenv]`, gets the name `test`. */
function toxEnvironments(text: string): Recipes {
  const recipes: Recipes = new Map();
  for (const { key, value } of settingsOfIni(text)) {
    const [isCommand, name = 'test'] = /^testenv(?:\.(.+))?\.commands$/.exec(key) ?? [];
    if (!isCommand) continue;
    const command = value.replace(/\{posargs:?([^{}]*)\}/g, '$1').replace(/^[\w,!-]+: /, '');
    getOrCreate(recipes, name, () => ({ needs: [], scripts: [] })).scripts.push(asScript(command));
  }
  return recipes;
}
