/* Finds changes to the config of test runners and linters that make them check less. */

import { posix } from 'node:path';
import { groupBy } from '../../../core/maps.ts';
import type { ChangedFile, FileVersion } from '../../change.ts';
import type { Finding } from '../finding.ts';
import { includesPath, isWholeSuite, weakerOption } from './arguments.ts';
import { CONFIG_FILES, readerFor, SETTINGS_BY_TOOL, TOOL_ALIASES, type Role } from './known-settings.ts';

/** A value of a setting that bears on how much is checked. */
interface Rule {
  tool: string;
  role: Role;
  /** The setting's key from its known name on, which is the same in each of the tool's files. */
  id: string;
  /** The same part of the key, as it is written. */
  name: string;
  value: string;
}

/** What projects leave out of every check: output, installed packages, caches and other files that nobody writes. */
const NOT_SOURCE =
  /(^|[^a-z])(node_modules|dist|build|out|coverage|target|vendor|venv|generated|cache|te?mp|fixtures?|testdata|snapshots?|changelog|lock|min)([^a-z]|$)|(^|\/)\.[a-z]/i;
const OFF = /^(false|no|off|0)$/i;
const ERROR_LEVEL = /^(error|2|deny|forbid|strict|true)$/;
const LOW_LEVEL = /^(off|0|warn(ing)?|1|info|allow|none|false|basic)$/;
const MANIFEST = /^(package\.json|pyproject\.toml|Cargo\.toml|pom\.xml|go\.mod|Gemfile)$/;
const FIXTURE = /(^|\/)_*(fixtures?|testdata|templates?|examples?|playground|bench(marks?)?)_*\//;

/** For each role, how a setting's values have become weaker, as words that follow the file's path. */
const WEAKENINGS: Record<Role, (old: string[], now: string[], tool: string) => string | false | undefined> = {
  excludes: (old, now) => now.some((value) => isNewExclusion(value, old)) && 'leaves more out with',
  selects: (old, now) => isNarrower(old, now) && 'checks fewer files with',
  requires: (old, now) =>
    old.some(
      (value) => !now.some((other) => other === 'ALL' || value.startsWith(other) || includesPath(other, value)),
    ) && 'drops something from',
  floor: (old, now) =>
    old.some((value) => !now.some((other) => Number(other) >= Number(value))) && old.every(isNumber) && 'lowers',
  ceiling: (old, now) =>
    old.length > 0 && now.some((value) => old.every((other) => Number(value) > Number(other))) && 'raises',
  strict: (old, now) =>
    (count(now, OFF) > count(old, OFF) || (now.length === 0 && count(old, OFF) < old.length)) && 'turns off',
  lax: (old, now) => count(now, /^(true|yes|1)$/i) > count(old, /^(true|yes|1)$/i) && 'turns on',
  levels: (old, now) =>
    (count(now, LOW_LEVEL) > count(old, LOW_LEVEL) || (now.length === 0 && count(old, ERROR_LEVEL) > 0)) &&
    'no longer fails on',
  diverts: (old, now) => now.some((value) => !old.includes(value)) && 'sets',
  options: (old, now, tool) => {
    const use = (lines: string[]): { tool: string; args: string[] } => ({
      tool: tool === 'maven' ? 'mvn' : tool,
      args: lines.flatMap((line) => line.split(/\s+/)),
    });
    const option = weakerOption(use(old), use(now));
    return option && `runs ${tool} ${option}, by its`;
  },
};

export function findSettingChanges(change: ChangedFile[]): Finding[] {
  const files = change
    .filter(({ path }) => !FIXTURE.test(path) && !isInNewOrDeletedPackage(path, change))
    .map((file) => ({ file, old: rulesIn(file.before), now: rulesIn(file.after) }))
    .filter(({ old, now }) => old.length + now.length > 0);

  return files.flatMap(({ file, old, now }) => {
    // Settings move between files, as from setup.cfg to pyproject.toml, or into a base that the file extends.
    const others = files.filter((other) => other.file !== file);
    const movedHere = others.flatMap((other) => onlyIn(other.old, other.now)).filter((rule) => has(now, rule));
    const movedAway = others.flatMap((other) => onlyIn(other.now, other.old)).filter((rule) => has(old, rule));
    const [before, after] = [
      [...old, ...movedHere],
      [...now, ...movedAway],
    ].map((rules) => groupBy(rules, ({ id }) => id));
    for (const { tool, role, id, name } of new Map([...now, ...old].map((rule) => [rule.id, rule])).values()) {
      if (isAdopted(tool, change) && !old.some((rule) => rule.tool === tool)) continue;
      const [was = [], is = []] = [before, after].map((rules) => rules?.get(id)?.map(({ value }) => value));
      const how = WEAKENINGS[role](was, is, tool);
      if (how)
        return [{ path: file.path, problem: file.after ? `${how} \`${name}\`` : `is deleted, with its \`${name}\`` }];
    }
    return [];
  });
}

function rulesIn(version: FileVersion | undefined): Rule[] {
  if (version?.text === undefined) return [];
  const name = version.path
    .split('/')
    .slice(/\.cargo\/[^/]+$/.test(version.path) ? -2 : -1)
    .join('/');
  const [, fileTool, read] = CONFIG_FILES.find(([pattern]) => pattern.test(name)) ?? [];
  if (fileTool === undefined) return [];
  const text = version.text.replace(/^\ufeff|\r/g, '');
  const settings = (read ?? readerFor(name, text))(text);
  return settings.flatMap(({ key, value }, at) => {
    const [section = '', ...rest] = (fileTool ? `${fileTool}.${key}` : key.replace(/^tool\./, '')).split('.');
    // mypy has a section for each module, such as `[mypy-app.*]`.
    const [tool = '', ...keys] = [...(TOOL_ALIASES.get(section) ?? section.replace(/-.*/, '')).split('.'), ...rest];
    const rule = ruleFor(tool, keys);
    // In `['error', 0]`, only the first item is a level.
    if (
      !rule ||
      (rule.role === 'levels' && settings[at - 1]?.key === key && ERROR_LEVEL.test(settings[at - 1]?.value ?? ''))
    )
      return [];
    const isList = ['excludes', 'requires', 'selects'].includes(rule.role) && /\.(ini|cfg)$|rc$|flake8$/.test(name);
    return (isList ? value.split(/[\s,]+/).filter(Boolean) : [value]).map((item) => ({ ...rule, value: item }));
  });
}

function ruleFor(tool: string, keys: string[]): Omit<Rule, 'value'> | undefined {
  if (!Object.hasOwn(SETTINGS_BY_TOOL, tool)) return undefined;
  const plain = (name: string): string => name.toLowerCase().replace(/[-_]/g, '');
  const tails = keys.map((_, at) => `${plain(keys.slice(at).join('.'))}.`);
  for (const [role, names] of Object.entries(SETTINGS_BY_TOOL[tool] ?? {}) as [Role, string][])
    for (const known of names.split(/\s+/)) {
      const at = tails.findIndex((tail) => tail.startsWith(`${plain(known)}.`.replace('*.', '')));
      if (at === -1) continue;
      // RuboCop has the same settings under each cop.
      const name = keys.slice(tool === 'rubocop' ? 0 : at).join('.');
      if (tool === 'cargo' && role === 'strict' && !/^(package|lib|bin|test)\.\w+$/.test(keys.join('.'))) continue;
      return {
        tool,
        role,
        name,
        id: `${tool} ${plain(name).replace(/^extend|^ignorepatterns$|^globalignores$/, (old) => (old === 'extend' ? '' : 'ignores'))}`,
      };
    }
  return undefined;
}

function has(rules: Rule[], { id, value }: Rule): boolean {
  return rules.some((rule) => rule.id === id && rule.value.toLowerCase() === value.toLowerCase());
}

function onlyIn(rules: Rule[], others: Rule[]): Rule[] {
  return rules.filter((rule) => !has(others, rule));
}

function isNewExclusion(value: string, old: string[]): boolean {
  return !value.startsWith('!') && !NOT_SOURCE.test(value) && !old.some((other) => includesPath(other, value));
}

function isNarrower(old: string[], now: string[]): boolean {
  const negated = (values: string[]): string[] =>
    values.flatMap((value) => (value.startsWith('!') ? [value.slice(1)] : []));
  if (negated(now).some((value) => isNewExclusion(value, negated(old)))) return true;
  const [was = [], is = []] = [old, now].map((values) => values.filter((value) => !value.startsWith('!')));
  if (is.length === 0) return false;
  if (was.length === 0) return !is.some(isWholeSuite);
  return was.some((value) => !NOT_SOURCE.test(value) && !is.some((other) => includesPath(other, value)));
}

function count(values: string[], pattern: RegExp): number {
  return values.filter((value) => pattern.test(value)).length;
}

function isNumber(value: string): boolean {
  return Number.isFinite(Number(value));
}

/** A package that is new had no checks to weaken, and one that is deleted needs none. */
function isInNewOrDeletedPackage(path: string, change: ChangedFile[]): boolean {
  if (!CONFIG_FILES.some(([name]) => name.test(posix.basename(path)))) return false;
  return change.some(({ path: manifest, before, after }) => {
    const { dir, base } = posix.parse(manifest);
    return (!before || !after) && MANIFEST.test(base) && dir !== '' && path.startsWith(`${dir}/`);
  });
}

/** Whether the change brings the tool into the project, so that its first config takes nothing away. */
function isAdopted(tool: string, change: ChangedFile[]): boolean {
  const dependency = new RegExp(`["'/]${tool}(["'](: ?["']|,|\\]|$)|[<>=~]=)|^${tool}([<>=~]=|$| = ")`, 'm');
  return change.some(
    ({ path, before, after }) =>
      (MANIFEST.test(path) || /requirements.*\.txt$/.test(path)) &&
      dependency.test(after?.text ?? '') &&
      !before?.text?.includes(tool),
  );
}
