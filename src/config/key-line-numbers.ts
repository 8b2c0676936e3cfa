import { parse } from 'smol-toml';
import { leavesOf, valueAt, type Path } from './toml-tables.ts';

/** A TOML token. Strings and comments are matched whole, so that a bracket or a line break inside one is passed over. */
const TOKEN = /"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#.*|[[\]{}\n]|$/g;
/** No setting is nested deeper. */
const DEEPEST_KEY = 6;

/**
 * For valid TOML, returns a function that gives the line of a key, or else of the enclosing table. The parser keeps no
 * positions, so each statement is parsed again by itself.
 */
export function keyLines(toml: string): (path: Path) => number {
  const lines = new Map<string, number>();
  const arrayLengths = new Map<string, number>();
  let table: Path = [];
  for (const { text, line } of statementsOf(toml)) {
    const parsed = parse(text);
    const isEmptyTable = (path: Path): boolean => Object.keys(valueAt(parsed, path) ?? {}).length === 0;
    const paths = leavesOf(parsed, (path) => path.length === DEEPEST_KEY || isEmptyTable(path));
    const isHeader = text.trimStart().startsWith('[');
    if (isHeader) table = paths[0] ?? [];
    if (text.trimStart().startsWith('[[')) {
      const index = arrayLengths.get(idOf(table)) ?? 0;
      arrayLengths.set(idOf(table), index + 1);
      table = [...table, index];
    }
    for (const path of isHeader ? [table] : paths.map((each) => [...table, ...each]))
      for (const id of idsAlong(path)) if (!lines.has(id)) lines.set(id, line);
  }
  return (path) => idsAlong(path).reduce((line, id) => lines.get(id) ?? line, 1);
}

function* statementsOf(toml: string): Generator<{ text: string; line: number }> {
  let [start, line, depth] = [0, 1, 0];
  for (const { 0: token, index } of toml.matchAll(TOKEN)) {
    if (token === '[' || token === '{') depth++;
    else if (token === ']' || token === '}') depth--;
    else if (depth === 0 && (token === '\n' || token === '')) {
      const text = toml.slice(start, index + 1);
      yield { text, line };
      line += text.split('\n').length - 1;
      start = index + 1;
    }
  }
}

function idsAlong(path: Path): string[] {
  return path.map((_, index) => idOf(path.slice(0, index + 1)));
}

function idOf(path: Path): string {
  return JSON.stringify(path);
}
