/* Picks out of a config file the settings that bear on how much is checked. */

import { posix } from 'node:path';
import type { FileVersion } from '../../change.ts';
import { withoutBomOrCr } from '../changed-lines.ts';
import { settingsOfIni, type FlatSetting } from './formats.ts';
import { CONFIG_FILES, readerFor, SETTINGS_BY_TOOL, TOOL_ALIASES, type SettingRole } from './known-settings.ts';

/** One value of such a setting. */
export interface CheckRule {
  tool: string;
  role: SettingRole;
  /** The setting's key as the file spells it, without the sections that come before its known name. */
  name: string;
  /** Identifies the setting across all of the tool's config files, however each spells it. */
  id: string;
  value: string;
}

export const ERROR_LEVEL = /^(error|2|deny|forbid|strict|true)$/;
/** Keys that have a known name, and another meaning. */
const LOOKALIKES = [
  /^(eslint|oxlint)\.(.*\.)?rules\.[^.]+\./, // A rule's options.
  /^biome\..*\.options\./,
  /^cargo\.(bench|example|features|profile|.*dependencies|.*metadata)\.|^cargo\..*\.priority$/,
];
const LISTS: SettingRole[] = ['excludes', 'requires', 'selects'];

/** The tool whose config a file is. Empty if several tools share the file, and undefined if it is no config. */
export function toolOfConfig(path: string): string | undefined {
  return entryFor(path)?.[1];
}

function entryFor(path: string): (typeof CONFIG_FILES)[number] | undefined {
  const name = path.split('/').slice(/\.cargo\/[^/]+$/.test(path) ? -2 : -1);
  return CONFIG_FILES.find(([pattern]) => pattern.test(name.join('/')));
}

export function checkRulesIn(version: FileVersion | undefined): CheckRule[] {
  const entry = version && entryFor(version.path);
  if (!entry || version.text === undefined) return [];
  const text = withoutBomOrCr(version.text);
  const [, fileTool, read = readerFor(posix.basename(version.path), text)] = entry;
  const settings = read(text).filter(({ key }) => !/(^|\.)extends$/.test(key));
  if (fileTool === 'eslint') settings.push(...presetsIn(text));
  return settings.flatMap(({ key, value }, at) => {
    const rule = ruleFor(fileTool ? `${fileTool}.${key}` : key.replace(/^tool\./, ''));
    // In `['error', 0]`, only the first item is a level.
    const previous = settings[at - 1];
    if (!rule || (rule.role === 'levels' && previous?.key === key && ERROR_LEVEL.test(previous.value))) return [];
    const items = read === settingsOfIni && LISTS.includes(rule.role) ? (value.match(/[^\s,]+/g) ?? []) : [value];
    return items.map((item) => ({ ...rule, value: item }));
  });
}

/** Detects only whether an ESLint config uses any preset, since presets are code, such as `js.configs.recommended`. */
function presetsIn(text: string): FlatSetting[] {
  return /^[^/#\n]{0,200}(recommended|\.strict|extends)/m.test(text) ? [{ key: 'extends', value: 'preset' }] : [];
}

function ruleFor(key: string): Omit<CheckRule, 'value'> | undefined {
  // mypy has a section for each module, such as `[mypy-app.*]`.
  const fullKey = key.replace(/^[^.]+/, (section) => TOOL_ALIASES.get(section) ?? section.replace(/-.*/, ''));
  const [tool = '', ...keys] = fullKey.split('.');
  if (!Object.hasOwn(SETTINGS_BY_TOOL, tool) || LOOKALIKES.some((pattern) => pattern.test(fullKey))) return undefined;
  const tails = keys.map((_, at) => `${spelling(keys.slice(at).join('.'))}.`);
  for (const [role, names] of Object.entries(SETTINGS_BY_TOOL[tool] ?? {}) as [SettingRole, string][])
    for (const known of names.split(/\s+/)) {
      const at = tails.findIndex((tail) => tail.startsWith(`${spelling(known)}.`.replace('*.', '')));
      if (at === -1) continue;
      // RuboCop has the same settings under each cop.
      const name = keys.slice(tool === 'rubocop' ? 0 : at).join('.');
      return { tool, role, name, id: `${tool} ${spelling(name)}` };
    }
  return undefined;
}

/** One spelling for `fail_under` and `failUnder`, for `ignore` and `extend-ignore`, and for ESLint's lists of files. */
function spelling(name: string): string {
  return name
    .toLowerCase()
    .replace(/^extend[-_]|[-_]/g, '')
    .replace(/^(ignorepatterns|globalignores)$/, 'ignores');
}
