import { posix } from 'node:path';
import picomatch from 'picomatch';
import { startOf } from '../../core/cuts.ts';
import { MycoError } from '../../core/errors.ts';
import type { Hit } from '../findings.ts';
import { MAX_OUTPUT_BYTES, type Shell } from './shell.ts';
import type { SearchTarget } from './target.ts';

const MAX_LINE_LENGTH = 300;

/** The memory limit of a search command. ripgrep reads whole ignore files, so a `.gitignore` that links to /dev/zero would use all memory. */
const MAX_MEMORY_KB = 1024 * 1024;
/** Runs a command with the memory limit, and ends it once it has printed `$1` bytes. */
const BOUNDED = `ulimit -d ${MAX_MEMORY_KB} 2>/dev/null; limit=$1; shift; "$@" | head -c "$limit"`;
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

  /** The lines that match a regular expression. A pattern with no capital letter ignores case. */
  async lines(pattern: string, bytes: number): Promise<Listing<Hit>> {
    const { base, hasRipgrep } = this.target;
    if (!hasRipgrep) return this.#grep(pattern, bytes);
    const layout = ['--line-number', '--with-filename', `--max-columns=${MAX_LINE_LENGTH}`, '--max-columns-preview'];
    const { output, isCut } = await this.#run(this.#ripgrep(...layout, '--smart-case', '-e', pattern), bytes);
    const items = [...output.matchAll(/^([^\0]+)\0(\d+):([^\n]*)\n/gm)].map(([, path = '', line, text = '']) => ({
      path: posix.join(base, path),
      line: Number(line),
      text: text.trimEnd(),
    }));
    return { items, isCut };
  }

  /** The files that contain `text`, ignoring case. */
  async filesWith(text: string, asWord: boolean): Promise<string[]> {
    const flags = asWord ? '-liFw' : '-liF';
    if (this.target.hasRipgrep) return (await this.#runForPaths(this.#ripgrep(flags, '-e', text))).items;
    const stdin = (await this.files()).items.join('\0');
    const { output } = await this.#run(['xargs', '-0', 'grep', '-s', flags, '-e', text, '--'], MAX_OUTPUT_BYTES, stdin);
    return output.split('\n').slice(0, -1).sort();
  }

  async #grep(pattern: string, bytes: number): Promise<Listing<Hit>> {
    const files = await this.files();
    const argv = ['sh', '-c', GREP, 'sh', pattern, /\p{Lu}/u.test(pattern) ? '' : '-i'];
    const { output, isCut } = await this.#run(argv, bytes, files.items.join('\0'));
    const items = [...output.matchAll(/^([^\n]+?):(\d+):([^\n]*)\n/gm)].map(([, path = '', line, text = '']) => ({
      path,
      line: Number(line),
      text: text.length > MAX_LINE_LENGTH ? `${startOf(text, MAX_LINE_LENGTH)}…` : text.trimEnd(),
    }));
    return { items, isCut: isCut || files.isCut };
  }

  #ripgrep(...args: string[]): string[] {
    const { ignore, includesIgnored } = this.filter;
    return [
      ...'rg --no-config --no-messages --no-ignore-messages --hidden --null'.split(' '),
      // `--no-require-git` applies .gitignore files outside git. Inside a repository, it would also apply those above the repository.
      ...(this.target.inGit ? [] : ['--no-require-git']),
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
    if (stderr && !stdout) {
      throw new MycoError('UsageInvalid', `The search failed: ${startOf(stderr.trim(), 1000)}`, {
        hint: stderr.includes('memory allocation')
          ? 'Look for a `.gitignore` or `.ignore` that is huge, or is a link to a device.'
          : 'A text query is a regular expression: put a backslash before a bracket that is meant as itself.',
      });
    }
    return { output: stdout, isCut: Buffer.byteLength(stdout) >= bytes };
  }
}

/** Builds a matcher with .gitignore rules: a glob with no inner slash matches at any depth, and covers subfolders. */
function ignoreMatcher(globs: string[]): (path: string) => boolean {
  const patterns = globs.flatMap((glob) => {
    const bare = glob.replace(/\/$/, '');
    const anchored = bare.includes('/') ? bare.replace(/^\//, '') : `**/${bare}`;
    return [anchored, `${anchored}/**`];
  });
  return picomatch(patterns, { dot: true });
}
