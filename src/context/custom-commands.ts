/* Custom commands: the Markdown files of Claude Code's `commands` folders, and of Codex's `prompts`. */
import { join, relative, resolve } from 'node:path';
import * as z from 'zod';
import type { Locations } from '../config/locations.ts';
import { INLINE_COMMAND } from '../config/set-up/parts.ts';
import { decodeText } from '../core/encoding.ts';
import { MycoError, type Warn } from '../core/errors.ts';
import { markdownFilesIn } from '../core/markdown-files.ts';
import type { Content } from '../core/messages.ts';
import { fromHome } from '../core/paths.ts';
import {
  ANYWHERE,
  catchUnreadable,
  holdsSecrets,
  readRequiredFile,
  UnreadableFile,
  type CheckReadable,
} from '../core/project-file.ts';
import { shellWord } from '../core/shell-word.ts';
import type { DefinitionFile } from './definition-files.ts';
import { parseFrontMatter, readDefinition } from './front-matter.ts';

const INVOCATION = /^\/([^\s/]+)(?:\s+(.*))?$/s;
const PLACEHOLDER = /\$\$|\$ARGUMENTS\[(\d+)\]|\$(\d)(?!\d)|\$([A-Z][A-Z\d_]*)/g;
const LARGEST_MENTIONED_BYTES = 256 * 1024;
const MOST_MENTIONS = 20;
const LONGEST_DESCRIPTION = 200;

/** Fields that change how Claude Code runs a command, and do nothing here. */
const IGNORED_FIELDS = ['allowed-tools', 'model', 'context', 'agent', 'hooks'];

const frontMatterSchema = z.looseObject({
  description: z.string().catch(''),
  // A hint such as `[file]` is a list to YAML.
  'argument-hint': z.union([z.string(), z.array(z.string()).transform((words) => `[${words.join(', ')}]`)]).catch(''),
});

export interface CustomCommand extends DefinitionFile {
  /** With its subfolders, as in `git:commit`. */
  name: string;
  isOfCodex: boolean;
  description: string;
  argument: string;
  ignoredFields: string[];
}

export interface ExpansionContext {
  locations: Locations;
  /** Resolves with what takes the place of an inline command. `prelude` sets the arguments as variables of the shell. */
  runInline: (command: string, prelude: string) => Promise<string>;
  checkReadable?: CheckReadable;
  warn: Warn;
}

/** Loads the commands. Of two with the same name, the later wins. */
export async function loadCustomCommands(locations: Locations, warn: Warn): Promise<CustomCommand[]> {
  const { codexHome, claudeHome, project } = locations;
  const folders = [
    { isOfCodex: true, folder: join(codexHome, 'prompts'), root: ANYWHERE },
    { isOfCodex: false, folder: join(claudeHome, 'commands'), root: ANYWHERE },
    { isOfCodex: false, folder: join(project, '.claude', 'commands'), root: project },
  ];
  const commands: CustomCommand[] = [];
  for (const { isOfCodex, folder, root } of folders) {
    for (const path of markdownFilesIn(folder, root, warn)) {
      if (commands.some((command) => command.path === path)) continue;
      const name = relative(folder, path).slice(0, -'.md'.length).replaceAll('/', ':').replace(/\s+/g, '-');
      try {
        commands.push({ name, isOfCodex, path, root, ...(await describe({ path, root })) });
      } catch (error) {
        if (!(error instanceof UnreadableFile)) throw error;
        warn(`${path} is not used as a command: ${error.message}.`);
      }
    }
  }
  return commands;
}

async function describe(
  file: DefinitionFile,
): Promise<Pick<CustomCommand, 'description' | 'argument' | 'ignoredFields'>> {
  const { header, body } = readDefinition(file);
  const fields = await parseFrontMatter(header, frontMatterSchema, [], () => undefined);
  const [firstLine = ''] = body.trim().split('\n');
  return {
    description: (fields.description || firstLine.replace(/^#+\s*/, '')).slice(0, LONGEST_DESCRIPTION),
    argument: fields['argument-hint'],
    ignoredFields: IGNORED_FIELDS.filter((field) => field in fields),
  };
}

/**
 * Lists each command once for every name that runs it. A command in a subfolder also goes by its file's
 * name alone, and a Codex prompt also by `prompts:NAME`, as it does in Codex.
 */
export function underEachName(commands: CustomCommand[]): CustomCommand[] {
  const short = commands.map((command) => ({ ...command, name: command.name.replace(/.*:/, '') }));
  const scoped = commands.flatMap((each) => (each.isOfCodex ? { ...each, name: `prompts:${each.name}` } : []));
  return [...new Map([...short, ...scoped, ...commands].map((command) => [command.name, command])).values()];
}

/** What to attach to a message of the form `/NAME ARGUMENTS`: the command's text, and the files that it mentions. */
export async function expandCustomCommand(
  message: string,
  commands: CustomCommand[],
  context: ExpansionContext,
): Promise<Content> {
  const [, name = '', line = ''] = INVOCATION.exec(message.trim()) ?? [];
  const command = underEachName(commands).find((each) => each.name === name);
  if (!command) return [];
  const refuse = (reason: string): never => {
    throw new MycoError('UsageInvalid', `${command.path} cannot be read: ${reason}.`);
  };
  const body = catchUnreadable(() => readDefinition(command), refuse)?.body.trim() ?? '';
  const words = [...line.matchAll(/(?:"[^"]*"|\S)+/g)].map(([word]) => word.replace(/"([^"]*)"/g, '$1'));
  const fill = filler(command, body, line, words);
  const prelude = `ARGUMENTS=${shellWord(line)}; set -- ${words.map(shellWord).join(' ')}; `;
  // Every second piece is an inline command. Arguments and output are never searched for more of them.
  const pieces = body.split(INLINE_COMMAND);
  let filled = '';
  for (const [index, piece] of pieces.entries()) {
    const takesArguments = /\$\{?(ARGUMENTS|[1-9])/.test(piece);
    filled += index % 2 === 0 ? fill(piece) : await context.runInline(piece, takesArguments ? prelude : '');
  }
  const prose = fill(pieces.filter((_, index) => index % 2 === 0).join(' '));
  const text = `<command name=${JSON.stringify(command.name)}>\n${filled}\n</command>`;
  return [{ type: 'text', attachment: `the command ${name}`, text }, ...(await mentioned(prose, command, context))];
}

/** Fills in the arguments. `$1` is the first, unless the body has a `$0`, as in Claude Code's newer form. */
function filler({ isOfCodex }: CustomCommand, body: string, line: string, words: string[]): (text: string) => string {
  const first = /\$0(?![\d.])/.test(body) ? 0 : 1;
  const named = (name: string): string | undefined =>
    isOfCodex ? words.find((word) => word.startsWith(`${name}=`))?.slice(name.length + 1) : undefined;
  return (text) =>
    text.replace(PLACEHOLDER, (whole, index?: string, position?: string, name?: string) => {
      if (name) return name === 'ARGUMENTS' ? line : (named(name) ?? whole);
      if (whole === '$$') return isOfCodex ? '$' : whole;
      return words[index ? Number(index) : Number(position) - first] ?? whole;
    });
}

/** The files that a command names with `@`. Those of a project's command must be in the project, and hold no secrets. */
async function mentioned(
  prose: string,
  command: CustomCommand,
  { locations, checkReadable, warn }: ExpansionContext,
): Promise<Content> {
  if (!prose.includes('@')) return [];
  const { mentionsIn } = await import('./attachments.ts');
  const names = mentionsIn(prose, { ...locations, cwd: locations.project, env: {} }).filter(
    (name) => !URL.canParse(name),
  );
  return [...new Set(names)].slice(0, MOST_MENTIONS).flatMap((name): Content => {
    const path = resolve(locations.project, fromHome(name, locations.userHome));
    const read = (): Buffer => {
      checkReadable?.(path);
      if (holdsSecrets(path)) throw new UnreadableFile('it may hold secrets');
      const bytes = readRequiredFile(path, { root: command.root, maxBytes: LARGEST_MENTIONED_BYTES });
      if (bytes.includes(0)) throw new UnreadableFile('it is not text');
      return bytes;
    };
    const bytes = catchUnreadable(read, (reason) => warn(`/${command.name} does not attach ${name}: ${reason}.`));
    if (!bytes) return [];
    return [
      {
        type: 'text',
        attachment: name,
        text: `<attachment name=${JSON.stringify(name)}>\n${decodeText(bytes)}\n</attachment>`,
      },
    ];
  });
}
