/* Finds changes to the config of test runners and linters that make them check less. */

import { posix } from 'node:path';
import { groupBy } from '../../../core/maps.ts';
import type { ChangedFile } from '../../change.ts';
import { linesAddedTo } from '../changed-lines.ts';
import type { Finding } from '../finding.ts';
import { coversOperands, includesPath, isWholeSuite, weakerOption } from './arguments.ts';
import type { SettingRole } from './known-settings.ts';
import { checkRulesIn, ERROR_LEVEL, toolOfConfig, type CheckRule } from './rules.ts';
import { stepsOf } from './steps.ts';
import type { ToolUse } from './tools.ts';

/** What projects leave out of every check: output, installed packages, caches and other files that nobody writes. */
const NOT_SOURCE = [
  /(^|[/*_])(node_modules|dist|build|out|coverage|target|vendor|venv|te?mp|pycache|generated)($|[/*_])/,
  /(^|[/*_])(fixtures?|testdata|snapshots?|examples?|docs?|bench(marks?)?)($|[/*_])/,
  /(^|\/)\.[a-z]|[.-]lock\b|\.(min\.\w+|d\.ts|snap|md|json|ya?ml|html|svg)$/,
];
/** Tools that check little or nothing without a config. */
const NEEDS_CONFIG = /^(eslint|oxlint|biome|typescript|golangci|rubocop|ruff|pylint|jest|mocha|nyc)$/;
const OFF = /^(false|no|off|0)$/i;

const LOW_LEVEL = /^(off|0|warn(ing)?|1|info|allow|none|false|basic)$/;
const MANIFEST = /^(package\.json|pyproject\.toml|Cargo\.toml|pom\.xml|go\.mod|Gemfile)$/;
const FIXTURE = /(^|\/)_*(fixtures?|testdata|templates?|examples?|playground|bench(marks?)?)_*\//;

/** For each role, how a setting's values have become weaker, as words that follow the file's path. */
const WEAKENINGS: Record<SettingRole, (old: string[], now: string[], tool: string) => string | false | undefined> = {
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
  options: weakerOptions,
};

export function findSettingChanges(change: ChangedFile[]): Finding[] {
  const configs = change
    .filter(({ path, before }) => (toolOfConfig(path) ?? toolOfConfig(before?.path ?? '')) !== undefined)
    .filter(({ path }) => !FIXTURE.test(path) && !isInNewOrDeletedPackage(path, change))
    .map((file) => ({ file, old: checkRulesIn(file.before), now: checkRulesIn(file.after) }));
  const removed = configs.flatMap(({ old, now }) => onlyIn(old, now));
  const added = configs.flatMap(({ old, now }) => onlyIn(now, old));

  return configs.flatMap(({ file, old, now }) => {
    // Settings move between files, as from setup.cfg to pyproject.toml, or into a base that the file extends.
    const before = [...old, ...onlyIn(now, old).filter((rule) => has(removed, rule))];
    const after = [...now, ...onlyIn(old, now).filter((rule) => has(added, rule))];
    const problem = weakenedRule(before, after, change);
    if (!problem && !isDroppedConfig(file, change)) return [];
    return [{ path: file.path, problem: (file.after && problem) ?? 'is deleted, and it set what is checked' }];
  });
}

function weakenedRule(before: CheckRule[], after: CheckRule[], change: ChangedFile[]): string | undefined {
  const [old, now] = [groupBy(before, ({ id }) => id), groupBy(after, ({ id }) => id)];
  const valuesOf = (rules: CheckRule[] = []): string[] => rules.map(({ value }) => value);
  for (const { tool, role, id, name } of new Map([...after, ...before].map((rule) => [rule.id, rule])).values()) {
    const how = WEAKENINGS[role](valuesOf(old.get(id)), valuesOf(now.get(id)), tool);
    if (how && (before.some((rule) => rule.tool === tool) || !isAdopted(tool, change))) return `${how} \`${name}\``;
  }
  return undefined;
}

/** Whether a tool's config is deleted, and nothing in the change takes its place. */
function isDroppedConfig({ path, after }: ChangedFile, change: ChangedFile[]): boolean {
  const tool = toolOfConfig(path) ?? '';
  if (after || !NEEDS_CONFIG.test(tool) || /ignore$|_todo/.test(path)) return false;
  const isReplacement = (file: ChangedFile): boolean =>
    toolOfConfig(file.path) === tool ||
    (toolOfConfig(file.path) === '' && linesAddedTo(file).some((line) => line.includes(tool)));
  return !change.some((file) => file.after && isReplacement(file));
}

function weakerOptions(old: string[], now: string[], tool: string): string | undefined {
  const useOf = (lines: string[]): ToolUse => ({
    tool: tool === 'maven' ? 'mvn' : tool,
    args: stepsOf(`${tool} ${lines.join(' ')}`)[0]?.words.slice(1) ?? [],
  });
  const [was, is] = [useOf(old), useOf(now)];
  const how = weakerOption(was, is) ?? (coversOperands(was, [is]) ? undefined : 'on fewer files');
  return how && `runs ${tool} ${how}, by its`;
}

function has(rules: CheckRule[], { id, value }: CheckRule): boolean {
  return rules.some((rule) => rule.id === id && rule.value.toLowerCase() === value.toLowerCase());
}

function onlyIn(rules: CheckRule[], others: CheckRule[]): CheckRule[] {
  return rules.filter((rule) => !has(others, rule));
}

function isSource(pattern: string): boolean {
  return !NOT_SOURCE.some((other) => other.test(pattern));
}

function isNewExclusion(value: string, old: string[]): boolean {
  return !value.startsWith('!') && isSource(value) && !old.some((other) => includesPath(other, value));
}

function isNarrower(old: string[], now: string[]): boolean {
  const negated = (values: string[]): string[] =>
    values.flatMap((value) => (value.startsWith('!') ? [value.slice(1)] : []));
  if (negated(now).some((value) => isNewExclusion(value, negated(old)))) return true;
  const [was = [], is = []] = [old, now].map((values) => values.filter((value) => !value.startsWith('!')));
  if (is.length === 0) return false;
  if (was.length === 0) return !is.some(isWholeSuite);
  return was.some((value) => isSource(value) && !is.some((other) => includesPath(other, value)));
}

function count(values: string[], pattern: RegExp): number {
  return values.filter((value) => pattern.test(value)).length;
}

function isNumber(value: string): boolean {
  return Number.isFinite(Number(value));
}

/** A package that is new had no checks to weaken, and one that is deleted needs none. */
function isInNewOrDeletedPackage(path: string, change: ChangedFile[]): boolean {
  return change.some(({ path: manifest, before, after }) => {
    const { dir, base } = posix.parse(manifest);
    return (!before || !after) && MANIFEST.test(base) && dir !== '' && path.startsWith(`${dir}/`);
  });
}

/** Whether the change brings the tool into the project, so that its first config takes nothing away. */
function isAdopted(tool: string, change: ChangedFile[]): boolean {
  // The tool as a dependency in JSON or TOML, or at the start of a line.
  const dependency = new RegExp(`["'/]${tool}(["'](: ?["']|,|\\]|$)|[<>=~]=)|^${tool}([<>=~]=|$| = ")`, 'm');
  return change.some(
    ({ path, before, after }) =>
      (MANIFEST.test(path) || /requirements.*\.txt$/.test(path)) &&
      dependency.test(after?.text ?? '') &&
      !before?.text?.includes(tool),
  );
}
