/* Words that were meant as a command must not become a prompt, on which a model would act. */
import type { Command } from 'commander';
import { distance } from 'fastest-levenshtein';
import type { MycoError } from '../src/index.ts';
import { usageError } from './output.ts';
import { oneLine } from './tui/text.ts';

/** The commands of other programs, and what does their job here. */
const INSTEAD: [commands: string[], advice: string][] = [
  [['login', 'logout', 'auth', 'signin', 'setup-token'], 'myco has no account. Plain `myco` helps you choose a model.'],
  [['exec', 'e', 'ask', 'print', 'prompt'], '`myco -p PROMPT` runs one prompt.'],
  [['run', 'execute'], '`myco orchestrate PLAN` runs a plan, and `myco -p PROMPT` one prompt.'],
  [['chat', 'start', 'setup'], 'Plain `myco` opens a chat.'],
  [['continue'], '`myco resume` goes on with the latest session.'],
  [['init', 'review'], 'Open a chat with plain `myco`, and type it there with a slash before it.'],
  [['status', 'ps'], '`myco tree` shows what each agent is doing.'],
  [['list', 'ls', 'history'], '`myco sessions` lists the sessions.'],
  [['stop', 'kill'], '`myco cancel` stops a run.'],
  [['model', 'models'], '`--model PROVIDER/ID` chooses a model, and `myco doctor` names the one in use.'],
  [['update', 'upgrade', 'install'], 'myco is installed and updated with npm.'],
  [['plugin', 'plugins', 'extensions'], 'myco has no plugins. It loads skills, hooks and MCP servers.'],
  [['version'], '`myco --version` prints the version.'],
  [['mcp add', 'mcp add-json', 'mcp remove'], 'Servers are set in .mcp.json, or under [mcp.NAME] in the config.'],
  [['mcp get', 'mcp ls'], '`myco mcp list` lists the servers.'],
  [
    ['config set', 'config get', 'config list'],
    '`myco config` prints the settings. Edit ~/.myco/config.toml to set one.',
  ],
];

/** No sentence starts with these, so they are commands however many words follow. */
const NEVER_PROSE = ['exec', 'e', 'setup-token', 'signin'];
/** As the second word, these mark the first as a command, as in `plugin install NAME`. */
const SUBCOMMANDS = ['list', 'ls', 'add', 'remove', 'install', 'login', 'logout'];
const GREETINGS = ['hi', 'hello', 'hey'];
const AS_MESSAGE = 'To send it as a message, put `--` before it.';

/** Refuses a mistyped or foreign command. It checks during flag parsing, or commander would first refuse that command's flags. */
export function refuseStrayCommands(program: Command): void {
  const parseOptions = program.parseOptions.bind(program);
  program.parseOptions = (args) => {
    const parsed = parseOptions(args);
    const { operands, unknown } = parsed;
    const [first = ''] = operands;
    const isQuoted = args.slice(0, args.indexOf(first)).includes('--');
    // With -p the words are a prompt, unless they have the form of `myco resume -p PROMPT`.
    const isPrompt = program.opts().print === true && !(args[0] === first && operands.length === 2);
    const names = program.commands.map((command) => command.name());
    const words = names.includes(first) ? [first, ...unknown] : operands;
    const error = isQuoted || isPrompt ? undefined : strayCommandError(words, [...names, 'help']);
    if (error) throw error;
    return parsed;
  };
}

/** The usage error for `words`, or undefined if they are a command or read as a message. */
export function strayCommandError(words: string[], commands: string[]): MycoError | undefined {
  const [first = '', second = ''] = words;
  const refuse = (typed: string, hint: string): MycoError =>
    usageError(`There is no command "${oneLine(typed)}".`, hint);
  if (commands.includes(first)) {
    const advice = adviceFor(`${first} ${second}`);
    return advice ? refuse(`${first} ${second}`, advice) : undefined;
  }
  const advice = adviceForFirstWord(words, commands);
  return advice ? refuse(first, `${advice} ${AS_MESSAGE}`) : undefined;
}

function adviceForFirstWord(words: string[], commands: string[]): string | undefined {
  const [first = '', second = ''] = words;
  if (words.length === 1 && /^[^\s@]+\.(md|markdown)$/i.test(first))
    return `To run a plan: \`myco orchestrate ${oneLine(first)}\`.`;
  if (!/^[a-z][\w-]*$/i.test(first)) return undefined;
  const word = first.toLowerCase();
  const isTerse = words.length <= 2 || SUBCOMMANDS.includes(second);
  const instead = isTerse || NEVER_PROSE.includes(word) ? adviceFor(word) : undefined;
  if (instead) return instead;
  if (GREETINGS.includes(word)) return undefined;
  const meant = commands
    .filter((name) => isNear(word, name, isTerse))
    .toSorted((a, b) => distance(word, a) - distance(word, b))[0];
  if (meant) return `Did you mean \`myco ${meant}\`?`;
  const looksLikeCommand =
    first === word && (words.length === 1 || (words.length === 2 && SUBCOMMANDS.includes(second)));
  return looksLikeCommand ? '`myco --help` lists the commands.' : undefined;
}

function adviceFor(command: string): string | undefined {
  return INSTEAD.find(([commands]) => commands.includes(command))?.[1];
}

/**
 * Whether `word` may be a typo of the command `name`. A short name counts only if few words were typed
 * (`isTerse`), since many English words are close to one, as "who" is to "why".
 */
function isNear(word: string, name: string, isTerse: boolean): boolean {
  if (name.length <= 4 && !isTerse) return false;
  if (isTerse && word.length >= 4 && name.startsWith(word)) return true;
  const edits = distance(word, name);
  const hasSameLetters = word.split('').toSorted().join('') === name.split('').toSorted().join('');
  return edits <= 1 || (edits === 2 && (hasSameLetters || name.length > 8));
}
