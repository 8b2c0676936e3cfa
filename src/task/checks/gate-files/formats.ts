/* Reads the formats of config files into one form: a flat list of keys and values. */

import { parse, TomlError } from 'smol-toml';
import { headerEntries } from '../../../context/front-matter-yaml.ts';
import { UnreadableFile } from '../../../core/project-file.ts';
import { trimmedLines } from '../changed-lines.ts';

/** `key` is the names from the top down, with dots between them. A list gives one setting for each of its items. */
export interface FlatSetting {
  key: string;
  value: string;
}

/** A comment, a string, a word or a mark of JavaScript. A string or a comment that never ends takes the rest. */
const JS_TOKEN =
  /\/\/.*|\/\*[^]*?(?:\*\/|$)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`[^`]*`?|-?[\w$.]+|[{}[\](),:;]/g;
const DEEPEST_NESTING = 40;

/** Empty if the text is not valid YAML. */
export function yamlMapping(text = ''): Record<string, unknown> {
  try {
    return Object.fromEntries(headerEntries(text, []));
  } catch (error) {
    if (error instanceof UnreadableFile) return {};
    throw error;
  }
}

export function settingsOfYaml(text: string): FlatSetting[] {
  return flattened(yamlMapping(text));
}

export function settingsOfToml(text: string): FlatSetting[] {
  try {
    return flattened(parse(text));
  } catch (error) {
    if (error instanceof TomlError) return [];
    throw error;
  }
}

export function flattened(value: unknown, keys: string[] = []): FlatSetting[] {
  if (keys.length > DEEPEST_NESTING) return [];
  if (Array.isArray(value)) return value.flatMap((item) => flattened(item, keys));
  if (typeof value !== 'object' || value === null) return [{ key: keys.join('.'), value: String(value) }];
  return Object.entries(value).flatMap(([key, item]) => flattened(item, [...keys, key]));
}

/** Each line of a value is a setting of its own. `[coverage:run]` gives keys that start with `coverage.run`. */
export function settingsOfIni(text: string): FlatSetting[] {
  const settings: FlatSetting[] = [];
  let section = '';
  let key = '';
  for (const line of text.replaceAll('\\\n', ' ').split('\n')) {
    const content = line.replace(/(^|\s)[#;].*/, '').trim();
    const [, header] = /^\[(.+)\]$/.exec(line.trimEnd()) ?? [];
    const [assignment = '', name] = /^([\w.-]+) *[=:]/.exec(line) ?? [];
    if (header) section = `${header.replaceAll(':', '.')}.`;
    if (name) key = section + name;
    const value = header ? '' : content.slice(assignment.length).trim();
    if (value) settings.push({ key, value });
  }
  return settings;
}

/** The literals of JSON, with or without comments, or of a JavaScript file, which is never run. A call counts as a key. */
export function settingsOfScript(text: string): FlatSetting[] {
  const tokens = (text.match(JS_TOKEN) ?? []).filter((token) => !/^\/[/*]/.test(token));
  const settings: FlatSetting[] = [];
  const outer: string[] = [];
  let key = '';
  for (const [at, token] of tokens.entries()) {
    const isString = /^["'`]/.test(token);
    const value = isString ? token.slice(1, -1) : token;
    const next = tokens[at + 1];
    if (next === ':' || (next === '(' && key === '' && /^\w/.test(token))) key = value;
    else if (isString || /^(true|false|-?\d[\d.]*)$/.test(token))
      settings.push({ key: [...outer.slice(0, DEEPEST_NESTING), key].filter(Boolean).join('.'), value });
    if (isString) continue;
    if ('{[('.includes(token)) outer.push(key);
    if ('}])'.includes(token)) outer.pop();
    if ('{[(}]),;'.includes(token)) key = '';
  }
  return settings;
}

/** The elements of a pom.xml that have text. A plugin's element takes the name of its `artifactId`. */
export function settingsOfXml(text: string): FlatSetting[] {
  const settings: FlatSetting[] = [];
  const open: string[] = [];
  const elements = text.replace(/<!--[^]*?(-->|$)/g, '').matchAll(/<(\/?)([\w.-]+)(?![\w.-])([^<>]*)>([^<]*)/g);
  for (const [, closes, name = '', attributes = '', content = ''] of elements) {
    if (closes) open.pop();
    if (closes || attributes.endsWith('/')) continue;
    const value = content.trim();
    if (name === 'artifactId' && open.at(-1) === 'plugin') open.splice(-1, 1, value);
    open.push(name);
    if (value) settings.push({ key: open.slice(0, DEEPEST_NESTING).join('.'), value });
  }
  return settings;
}

/** The lines of an ignore file, or of a file of options, under the given key. */
export function linesUnder(key: string): (text: string) => FlatSetting[] {
  return (text) => trimmedLines(text).flatMap((value) => (value.startsWith('#') ? [] : [{ key, value }]));
}
