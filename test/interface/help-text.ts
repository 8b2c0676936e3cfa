import { runCli } from '../support/cli.ts';

/** What `--help` says of one command. */
export interface CommandHelp {
  /** Such as `myco tree`. */
  command: string;
  /** Such as `[agent]`, in order. */
  parameters: string[];
  /** Each spelling of a flag, with its value if it takes one: `-j` and `--jobs` are two. */
  flags: { name: string; takesValue: boolean }[];
  /** The values that a flag or an argument is limited to. */
  choices: { name: string; values: string[] }[];
  examples: string;
}

/** Of the built CLI: `myco` itself, and then each of its commands. */
export async function helpOfEveryCommand(): Promise<CommandHelp[]> {
  const top = await helpText();
  const first = entriesUnder('Start here', top).map((entry) => entry.split(' ')[0]!);
  const groups = entriesUnder('More commands (`myco COMMAND --help` explains each)', top);
  const texts = [top];
  for (const name of [...first, ...groups.flatMap((entry) => entry.split(/ {2,}/)[1]!.split(', '))])
    texts.push(await helpText(name));
  return texts.map(parseHelp);
}

async function helpText(...command: string[]): Promise<string> {
  return (await runCli({ args: [...command, '--help'], cwd: '/', env: {} }).ended).stdout;
}

function parseHelp(text: string): CommandHelp {
  const [, command = '', rest = ''] = /^Usage: ([\w ]*\w)(.*)/.exec(text)!;
  const options = entriesUnder('Options', text);
  return {
    command,
    parameters: rest.split(' ').filter((word) => !['', '[options]', '[command]'].includes(word)),
    flags: options.flatMap((entry) => {
      const [term = ''] = entry.split('  ');
      return term.match(/(?<=^|, )--?[\w-]+/g)!.map((name) => ({ name, takesValue: /[<[]/.test(term) }));
    }),
    choices: [...entriesUnder('Arguments', text), ...options].flatMap((entry) => {
      const values = /\(choices: ("[^"]+"(?:, "[^"]+")*)/.exec(entry)?.[1]?.split(', ');
      return values ? { name: /^(?:-\w, )?(\S+)/.exec(entry)![1]!, values } : [];
    }),
    examples: text.split('\nExamples:\n')[1] ?? '',
  };
}

/** Each entry of a section, on one line. */
function entriesUnder(heading: string, text: string): string[] {
  const section = text.split(`\n${heading}:\n`)[1]?.split('\n\n')[0] ?? '';
  return section
    .replaceAll(/\n {3,}/g, ' ')
    .split('\n')
    .map((entry) => entry.trim())
    .filter(Boolean);
}
