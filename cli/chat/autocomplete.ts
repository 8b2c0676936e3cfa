import { visibleWidth, type AutocompleteItem, type AutocompleteProvider } from '@earendil-works/pi-tui';
import fuzzysort from 'fuzzysort';
import { EFFORTS, fallBackTo } from '../../src/internal.ts';
import { oneLine, printable } from '../tui/text.ts';
import { messageCommands, SLASH_COMMANDS, withOwnCommands } from './slash-commands.ts';
import { paint } from './style.ts';
import type { View } from './view.ts';

const MAX_SUGGESTIONS = 30;
const FILE_LIST_TTL_MS = 5000;
/** pi-tui cuts a label to this width if its item has a description. */
const WIDEST_LABEL = 30;
const MCP_PROMPT = '/mcp__';

/** What is being typed at the end of a line: a command, its argument, a mention, or any other word. */
const TOKENS = {
  command: /^\/[\w:-]*$/,
  argument: /(?<=^\/(?:model|effort|orchestrate) +)[^\s@]*$/,
  mention: /(?<=^|\s)@(?:"[^"]*|[^\s"]*)$/,
  word: /(?<= )\S*$/,
};

/** Completes commands, their arguments, and `@paths`. */
export function createAutocomplete(view: Pick<View, 'sources' | 'session'>): AutocompleteProvider {
  const { sources } = view;
  let listed: { at: number; paths: Promise<string[]> } | undefined;
  const paths = (): Promise<string[]> => {
    if (!listed || Date.now() - listed.at > FILE_LIST_TTL_MS)
      listed = { at: Date.now(), paths: sources.files().then(withFolders) };
    return listed.paths;
  };

  const argumentChoices = async (line: string): Promise<readonly string[]> => {
    if (line.startsWith('/model')) return sources.models.names;
    return line.startsWith('/effort') ? EFFORTS : (await paths()).filter((path) => path.endsWith('.md'));
  };

  const promptArguments = async (line: string): Promise<AutocompleteItem[]> => {
    const values = await view.session.control.completePrompt({ line }).catch(fallBackTo<string[]>([]));
    // An exact match gets no suggestions, so that Enter sends the line.
    if (values.includes(lastToken(line))) return [];
    return values.filter((value) => oneLine(value) === value).map((value) => ({ value, label: value }));
  };

  const suggest = async (beforeCursor: string): Promise<AutocompleteItem[]> => {
    if (TOKENS.command.test(beforeCursor)) {
      const starting = withOwnCommands(SLASH_COMMANDS, await messageCommands(view))
        .filter(({ name, isUnlisted }) =>
          isUnlisted ? `/${name}` === beforeCursor : `/${name}`.startsWith(beforeCursor),
        )
        .sort((a, b) => Number(`/${b.name}` === beforeCursor) - Number(`/${a.name}` === beforeCursor));
      const items = starting.map(({ name, argument = '', description }) => ({
        value: `/${name} `,
        label: `/${name} ${argument}`,
        description,
      }));
      return withWholeLabels(items);
    }
    const argument = TOKENS.argument.exec(beforeCursor)?.[0];
    if (argument !== undefined) {
      // A short name such as `opus` gets no suggestions, so that Enter sends the line and `/model` picks the
      // newest model of that name.
      if (
        beforeCursor.startsWith('/model') &&
        (argument === 'default' || sources.models.meantBy(argument) !== argument)
      )
        return [];
      return bestMatches(argument, await argumentChoices(beforeCursor)).map((value) => ({ value, label: value }));
    }
    const mention = TOKENS.mention.exec(beforeCursor)?.[0];
    if (mention === undefined) return beforeCursor.startsWith(MCP_PROMPT) ? promptArguments(beforeCursor) : [];
    if (/^@https?:/.test(mention)) return [];
    return bestMatches(mention.replace(/^@"?/, ''), await paths()).map((path) => ({
      value: /\s/.test(path) ? `@"${path}" ` : `@${path}${path.endsWith('/') ? '' : ' '}`,
      label: oneLine(path),
    }));
  };

  return {
    async getSuggestions(lines, row, column) {
      const beforeCursor = lines[row]?.slice(0, column) ?? '';
      const items = row > 0 && beforeCursor.startsWith('/') ? [] : await suggest(beforeCursor);
      return items.length > 0 ? { items, prefix: lastToken(beforeCursor) } : null;
    },
    // Find the token again, since the user may have typed more while the suggestions were computed.
    applyCompletion(lines, cursorLine, column, { value }) {
      const line = lines[cursorLine] ?? '';
      const token = lastToken(line.slice(0, column));
      const isCommand = value.startsWith('/') && value.endsWith(' ');
      if (isCommand && !(token && value.startsWith(token))) return { lines, cursorLine, cursorCol: column };
      const head = line.slice(0, column - token.length) + value;
      return { lines: lines.with(cursorLine, head + line.slice(column)), cursorLine, cursorCol: head.length };
    },
  };
}

/** Joins a long label and its description into one label, so that pi-tui cuts the end of the description and not the name. */
function withWholeLabels(items: AutocompleteItem[]): AutocompleteItem[] {
  return items.map((item) => {
    const { value, label, description = '' } = item;
    if (visibleWidth(label) <= WIDEST_LABEL) return item;
    return { value, label: `${label.trimEnd()}  ${paint('dim', oneLine(description))}` };
  });
}

function lastToken(beforeCursor: string): string {
  return Object.values(TOKENS).flatMap((pattern) => pattern.exec(beforeCursor)?.[0] ?? [])[0] ?? '';
}

/** Fuzzy matches. An exact match gets no suggestions, so that Enter sends the line. */
function bestMatches(typed: string, choices: readonly string[]): string[] {
  if (choices.includes(typed) && !typed.endsWith('/')) return [];
  if (typed === '') return choices.toSorted((a, b) => depthOf(a) - depthOf(b)).slice(0, MAX_SUGGESTIONS);
  return fuzzysort.go(typed, choices, { limit: MAX_SUGGESTIONS }).map(({ target }) => target);
}

function depthOf(path: string): number {
  return path.match(/\/./g)?.length ?? 0;
}

function withFolders(files: string[]): string[] {
  const folders = files.flatMap((file) => [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index + 1)));
  return [...new Set(folders), ...files].filter((path) => printable(path) === path && !path.includes('\n'));
}
