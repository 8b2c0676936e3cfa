/* Parses an SSH config file, and the files that it includes, into directives. */
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { fromHome } from '../../core/paths.ts';
import { matches } from './patterns.ts';

/** OpenSSH's own limit. */
const DEEPEST_INCLUDE = 16;

/** A line of an SSH config. */
export interface Directive {
  /** The keyword, in lower case. */
  keyword: string;
  args: string[];
  /** The unparsed text after the keyword, for directives whose value is a command. */
  rest: string;
  /** For an `Include`, the directives of each included file. */
  included?: Directive[][];
}

/** Reads an SSH config file's directives. An unreadable file has none. A relative `Include` is looked for in `base`. */
export function readDirectives(file: string, base: string, userHome: string, above: string[] = []): Directive[] {
  if (above.includes(file) || above.length > DEEPEST_INCLUDE) return [];
  return orElse('', () => readFileSync(file, 'utf8'))
    .split('\n')
    .flatMap((line): Directive[] => {
      const [, word, rest] = /^(\w+)(?:\s*=\s*|\s+)(.+)$/.exec(line.trim()) ?? [];
      if (word === undefined || rest === undefined) return [];
      const directive = { keyword: word.toLowerCase(), args: argumentsIn(rest), rest };
      if (directive.keyword !== 'include') return [directive];
      const files = directive.args.flatMap((pattern) => glob(resolve(base, fromHome(pattern, userHome))));
      return [{ ...directive, included: files.map((name) => readDirectives(name, base, userHome, [...above, file])) }];
    });
}

/** The arguments of every line with this keyword, whatever host it is for. */
export function everyValueOf(keyword: string, directives: Directive[]): string[] {
  return directives.flatMap((directive) =>
    directive.keyword === keyword ? directive.args : everyValueOf(keyword, directive.included?.flat() ?? []),
  );
}

function argumentsIn(rest: string): string[] {
  const words: string[] = rest.match(/(?:"[^"]*"|'[^']*'|\\.|\S)+/g) ?? [];
  const comment = words.findIndex((word) => word.startsWith('#'));
  return words
    .slice(0, comment === -1 ? undefined : comment)
    .map((word) => word.replace(/"([^"]*)"|'([^']*)'|\\([\\"' ])/g, '$1$2$3'));
}

function glob(pattern: string): string[] {
  const within = (folder: string, part: string): string[] => {
    if (!/[*?]/.test(part)) return [part];
    const isWanted = (name: string): boolean => matches(name, part) && (part.startsWith('.') || !name.startsWith('.'));
    return orElse([], () => readdirSync(folder))
      .filter(isWanted)
      .sort();
  };
  let paths = ['/'];
  for (const part of pattern.split('/'))
    paths = paths.flatMap((folder) => within(folder, part).map((name) => join(folder, name)));
  return paths;
}
