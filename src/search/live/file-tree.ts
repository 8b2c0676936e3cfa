import { posix } from 'node:path';
import { startOf } from '../../core/cuts.ts';
import type { Hit } from '../findings.ts';
import { ignoreMatcher } from '../glob-filter.ts';
import { searchFailure } from './search-failure.ts';
import { MAX_OUTPUT_BYTES, type Shell } from './shell.ts';
import type { SearchTarget } from './target.ts';

const MAX_LINE_LENGTH = 300;

/** The memory limit of a search command. ripgrep reads whole ignore files, so a `.gitignore` that links to /dev/zero would use all memory. */
const MAX_MEMORY_KB = 1024 * 1024;
/** Runs a command with the memory limit, and ends it once it has printed `$1` bytes. */
const BOUNDED = `ulimit -d ${MAX_MEMORY_KB} 2>/dev/null; limit=$1; shift; "$@" | head -c "$limit"`;
const RIPGREP = 'rg --no-config --no-messages --no-ignore-messages --hidden --null'.split(' ');
const LINE_LAYOUT = `-n -H --max-columns=${MAX_LINE_LENGTH} --max-columns-preview`.split(' ');
/** What ripgrep prints for a binary file that it was given by name. */
const BINARY_NOTICE = /^[^\n\0]+: (?:binary file matches|WARNING: stopped searching binary file) .*\n/gm;
/** Checks the pattern on /dev/null first, so that a bad pattern is reported once and not for each batch of files. */
const GREP = `grep -E -e "$1" /dev/null; [ $? = 2 ] || xargs -0 grep -snIHE $2 -e "$1" --`;
/** Lists git's files. `find` drops symlinks, which grep would follow out of the repository. */
const GIT_FILES = `git --literal-pathspecs -c core.fsmonitor=false ls-files -z --cached --others --exclude-standard -- "$1" |
  xargs -0 sh -c 'printf "./%s\\0" "$@"' sh | xargs -0 sh -c 'find "$@" -prune -type f -print0 2>/dev/null; true' sh`;

/** Results with absolute paths. `isCut` is set if the output limit was reached, so that there may be more. */
export interface Listing<Item> {
  items: Item[];
  isCut: boolean;
}

export interface FileFilter {
  /** Globs, as in a .gitignore. */
  ignore: string[];
  /** Whether to include files that git ignores. */
  includesIgnored?: boolean;
  /** Narrows the files further, by their absolute paths. */
  accepts?: (path: string) => boolean;
}

export interface TextQuery {
  pattern: string;
  /** If unset, a pattern with no capital letter ignores case. */
  ignoreCase?: boolean;
  /** How many lines are shown before and after each match. */
  context: number;
}

/** Lists and greps the current files under a target, with ripgrep if there is one, or else git, find and grep. */
export class FileTree {
  /** The target's relative path. It starts with `./`, so that no program takes it for an option. */
  readonly #start: string;

  constructor(
    readonly shell: Shell,
    readonly target: SearchTarget,
    private readonly filter: FileFilter,
  ) {
    this.#start = `./${posix.relative(target.base, target.path)}`;
  }

  async files(): Promise<Listing<string>> {
    const { items, isCut } = await this.#allFiles();
    return { items: this.#accepted(items), isCut };
  }

  /** The lines that match a regular expression. */
  async lines(query: TextQuery, bytes: number): Promise<Listing<Hit>> {
    const { base, hasRipgrep } = this.target;
    if (!hasRipgrep) return this.#grep(query, bytes);
    const { pattern, ignoreCase, context } = query;
    const options = [
      ...LINE_LAYOUT,
      ...(context > 0 ? [`--context=${context}`, '--no-context-separator'] : []),
      ignoreCase === undefined ? '--smart-case' : ignoreCase ? '--ignore-case' : '--case-sensitive',
      '-e',
      pattern,
    ];
    // ripgrep's own `--glob` would bring back the files that git ignores, so it is given a list.
    const files = this.filter.accepts && (await this.files());
    if (files?.items.length === 0) return { items: [], isCut: files.isCut };
    const { output, isCut } = await (files
      ? this.#run(['xargs', '-0', ...RIPGREP, ...options, '--'], bytes, files.items.join('\0'))
      : this.#run(this.#ripgrep(...options), bytes));
    const printed = output.replace(BINARY_NOTICE, '').matchAll(/^([^\0]+)\0(\d+)([:-])([^\n]*)\n/gm);
    const items = [...printed].map(([, path = '', line, mark, text = '']) =>
      hitOf(posix.resolve(base, path), Number(line), mark, text),
    );
    return { items, isCut: isCut || Boolean(files?.isCut) };
  }

  /** The files that contain `text`, ignoring case. */
  async filesWith(text: string, asWord: boolean): Promise<string[]> {
    const flags = asWord ? '-liFw' : '-liF';
    if (this.target.hasRipgrep)
      return this.#accepted((await this.#runForPaths(this.#ripgrep(flags, '-e', text))).items);
    const stdin = (await this.files()).items.join('\0');
    const { output } = await this.#run(['xargs', '-0', 'grep', '-s', flags, '-e', text, '--'], MAX_OUTPUT_BYTES, stdin);
    return output.split('\n').slice(0, -1).sort();
  }

  async #allFiles(): Promise<Listing<string>> {
    const { path, isFile, base, inGit, hasRipgrep } = this.target;
    if (isFile) return { items: [path], isCut: false };
    if (hasRipgrep) return this.#runForPaths(this.#ripgrep('--files'));
    const { items, isCut } = await this.#runForPaths(
      inGit && !this.filter.includesIgnored
        ? ['sh', '-c', GIT_FILES, 'sh', this.#start]
        : ['find', this.#start, '-type', 'f', '-print0'],
    );
    const isIgnored = ignoreMatcher(['.git', ...this.filter.ignore]);
    return { items: items.filter((file) => !isIgnored(posix.relative(base, file))), isCut };
  }

  #accepted(paths: string[]): string[] {
    return paths.filter((path) => this.filter.accepts?.(path) ?? true);
  }

  async #grep(
    { pattern, ignoreCase = !/\p{Lu}/u.test(pattern), context }: TextQuery,
    bytes: number,
  ): Promise<Listing<Hit>> {
    const files = await this.files();
    const flags = `${ignoreCase ? '-i' : ''} ${context > 0 ? `-C ${context}` : ''}`;
    const { output, isCut } = await this.#run(['sh', '-c', GREP, 'sh', pattern, flags], bytes, files.items.join('\0'));
    const known = new Set(files.items);
    const items = output
      .split('\n')
      .slice(0, -1)
      .flatMap((printed) => {
        // A name may itself hold what looks like a line number, as `2024-01-02.md` does.
        const split = [...printed.matchAll(/([:-])(\d+)(?=\1)/g)].find(({ index }) =>
          known.has(printed.slice(0, index)),
        );
        if (!split) return [];
        const text = printed.slice(split.index + split[0].length + 1);
        const shown = text.length > MAX_LINE_LENGTH ? `${startOf(text, MAX_LINE_LENGTH)}…` : text;
        return hitOf(printed.slice(0, split.index), Number(split[2]), split[1], shown);
      });
    return { items, isCut: isCut || files.isCut };
  }

  #ripgrep(...args: string[]): string[] {
    const { ignore, includesIgnored } = this.filter;
    return [
      ...RIPGREP,
      // `--no-require-git` applies .gitignore files outside git. Inside a repository, it would also apply those above the repository.
      ...(this.target.inGit && !this.target.hasFalseTop ? [] : ['--no-require-git']),
      ...(includesIgnored ? ['--no-ignore'] : []),
      ...['.git', ...ignore].map((glob) => `--glob=!${glob}`),
      ...args,
      this.#start,
    ];
  }

  async #runForPaths(argv: string[]): Promise<Listing<string>> {
    const { output, isCut } = await this.#run(argv, MAX_OUTPUT_BYTES);
    const names = output.split('\0').slice(0, -1);
    return { items: names.map((name) => posix.join(this.target.base, name)).sort(), isCut };
  }

  async #run(argv: string[], bytes: number, stdin?: string): Promise<{ output: string; isCut: boolean }> {
    const args = [String(bytes), ...argv];
    const { stdout, stderr } = await this.shell({ script: BOUNDED, args, cwd: this.target.base, stdin });
    if (stderr && !stdout) throw searchFailure(stderr);
    return { output: stdout, isCut: Buffer.byteLength(stdout) >= bytes };
  }
}

/** grep and ripgrep put `:` after the number of a line that matches, and `-` after that of a line of context. */
function hitOf(path: string, line: number, mark: string | undefined, text: string): Hit {
  return { path, line, text: text.trimEnd(), ...(mark === '-' && { isContext: true }) };
}
