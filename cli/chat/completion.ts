import type { AutocompleteItem, AutocompleteProvider } from '@earendil-works/pi-tui';
import fuzzysort from 'fuzzysort';
import { EFFORTS, type Composer } from '../../src/internal.ts';
import { oneLine, printable } from '../tui/text.ts';
import { COMMANDS } from './commands.ts';

const MOST_SUGGESTIONS = 30;
const FRESH_MS = 5000;

/** What is being typed at the end of a line: a command, its argument, or a mention. */
const TOKENS = {
  command: /^\/[\w:-]*$/,
  argument: /(?<=^\/(?:model|effort|orchestrate) +)[^\s@]*$/,
  mention: /(?<=^|\s)@(?:"[^"]*|[^\s"]*)$/,
};

/** Completes commands, their arguments, and `@paths`. */
export function completions(composer: Composer): AutocompleteProvider {
  let listed: { at: number; paths: Promise<string[]> } | undefined;
  const paths = (): Promise<string[]> => {
    if (!listed || Date.now() - listed.at > FRESH_MS)
      listed = { at: Date.now(), paths: composer.files().then(withFolders) };
    return listed.paths;
  };

  const suggest = async (before: string): Promise<AutocompleteItem[]> => {
    if (TOKENS.command.test(before)) {
      const skills = (await composer.skills()).map(({ name, description }) => ({
        name: oneLine(name),
        argument: '',
        description: oneLine(description),
      }));
      const starting = [...COMMANDS, ...skills]
        .filter(({ name }) => `/${name}`.startsWith(before))
        .sort((a, b) => Number(`/${b.name}` === before) - Number(`/${a.name}` === before));
      return starting.map(({ name, argument = '', description }) => ({
        value: `/${name} `,
        label: `/${name} ${argument}`,
        description,
      }));
    }
    const argument = TOKENS.argument.exec(before)?.[0];
    if (argument !== undefined) {
      const choices = before.startsWith('/model')
        ? composer.models
        : before.startsWith('/effort')
          ? EFFORTS
          : (await paths()).filter((path) => path.endsWith('.md'));
      return best(argument, choices).map((value) => ({ value, label: value }));
    }
    const mention = TOKENS.mention.exec(before)?.[0];
    if (mention === undefined || /^@https?:/.test(mention)) return [];
    return best(mention.replace(/^@"?/, ''), await paths()).map((path) => ({
      value: /\s/.test(path) ? `@"${path}" ` : `@${path}${path.endsWith('/') ? '' : ' '}`,
      label: oneLine(path),
    }));
  };

  return {
    async getSuggestions(lines, row, column) {
      const before = lines[row]?.slice(0, column) ?? '';
      const items = row > 0 && before.startsWith('/') ? [] : await suggest(before);
      return items.length > 0 ? { items, prefix: tokenIn(before) } : null;
    },
    // The token is found afresh, since more may have been typed while the suggestions were being made.
    applyCompletion(lines, cursorLine, column, { value }) {
      const line = lines[cursorLine] ?? '';
      const token = tokenIn(line.slice(0, column));
      if (value.startsWith('/') && !(token && value.startsWith(token))) return { lines, cursorLine, cursorCol: column };
      const head = line.slice(0, column - token.length) + value;
      return { lines: lines.with(cursorLine, head + line.slice(column)), cursorLine, cursorCol: head.length };
    },
  };
}

function tokenIn(before: string): string {
  return Object.values(TOKENS).flatMap((pattern) => pattern.exec(before)?.[0] ?? [])[0] ?? '';
}

/** Nothing is suggested for what is already whole, so that Enter sends it. */
function best(typed: string, choices: readonly string[]): string[] {
  if (choices.includes(typed) && !typed.endsWith('/')) return [];
  if (typed === '') return choices.toSorted((a, b) => depthOf(a) - depthOf(b)).slice(0, MOST_SUGGESTIONS);
  return fuzzysort.go(typed, choices, { limit: MOST_SUGGESTIONS }).map(({ target }) => target);
}

function depthOf(path: string): number {
  return path.match(/\/./g)?.length ?? 0;
}

function withFolders(files: string[]): string[] {
  const folders = files.flatMap((file) => [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index + 1)));
  return [...new Set(folders), ...files].filter((path) => printable(path) === path && !path.includes('\n'));
}
