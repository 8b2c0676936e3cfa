import { Argument, Option, type Command } from 'commander';
import {
  addToIndex,
  dropFromIndex,
  hitTexts,
  listIndexed,
  progressText,
  search,
  SEARCH_MODES,
  throttleProgress,
  type SearchMode,
  type SearchProgress,
} from '../../src/internal.ts';
import { positiveInteger } from '../flags.ts';
import { asWarning, explain, print, printStderr, printJson } from '../output.ts';
import { isInteractive, oneLine, printable } from '../tui/text.ts';

const CLEAR_LINE = '\r\x1b[K';

interface Flags {
  mode: SearchMode;
  path?: string;
  glob?: string;
  ignoreCase?: boolean;
  context?: number;
  json?: boolean;
}

export function addSearchCommands(program: Command): void {
  program
    .command('search')
    .description('search as agents do: text, paths, definitions, ranked words or meaning')
    .argument('[query]', 'if left out, `--mode files` lists paths and `--mode symbols` outlines', '')
    .addOption(new Option('--mode <mode>', 'how to search').choices(SEARCH_MODES).default('text'))
    .option('--path <path>', 'only this file or folder')
    .option('--glob <globs>', 'only files that match, such as "*.ts,!*.test.ts"')
    .option('--ignore-case', 'ignore case, even if the query has a capital')
    .option('--context <lines>', 'show this many lines around each match', positiveInteger)
    .option('--json', 'print JSON')
    .action(async (query: string, _flags: unknown, command: Command) => {
      const { mode, path, glob, ignoreCase, context, json } = command.optsWithGlobals<Flags>();
      const findings = await withProgress((onProgress) =>
        search({ query, mode, path, glob, ignoreCase, context, onProgress }),
      );
      if (json) return printJson(findings);
      if (findings.hits.length > 0) print(printable(hitTexts(findings.hits).join('\n').trimEnd()));
      else printStderr('Nothing was found.');
      for (const note of findings.notes) printStderr(printable(note));
    });

  program
    .command('index')
    .description('list, add or drop the folders of indexed and semantic search')
    .addArgument(new Argument('[action]', 'if left out, the folders are listed').choices(['add', 'drop']))
    .argument('[folder]', 'the default is the working folder')
    .option('--json', 'print JSON')
    .action(async (action: 'add' | 'drop' | undefined, path: string | undefined, _flags: unknown, command: Command) => {
      const { json } = command.optsWithGlobals<Flags>();
      if (action === 'add') return addFolder(path, json);
      const folders = await (action === 'drop' ? dropFromIndex({ path }) : listIndexed());
      if (json) return printJson(folders);
      for (const folder of folders) print(oneLine(action === 'drop' ? `Dropped ${folder}.` : folder));
      if (folders.length === 0) printStderr('No folder is registered. `myco index add` registers this one.');
    });
}

async function addFolder(path: string | undefined, json: boolean | undefined): Promise<void> {
  const registration = await withProgress((onProgress) => addToIndex({ path, onProgress }));
  const { folder, files, passages, notEmbedded } = registration;
  if (notEmbedded) printStderr(asWarning(explain(notEmbedded)));
  if (json) printJson(registration);
  else print(oneLine(`${folder} is registered. Files: ${files}. Passages: ${passages}.`));
}

/** Shows the progress of `work` on stderr: one redrawn line on a terminal, and otherwise a few lines in all. */
async function withProgress<T>(work: (onProgress: (progress: SearchProgress) => void) => Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!isInteractive(stderr))
    return work(throttleProgress(4, (progress) => printStderr(oneLine(progressText(progress)))));
  try {
    return await work((progress) => stderr.write(CLEAR_LINE + oneLine(progressText(progress), stderr.columns - 1)));
  } finally {
    stderr.write(CLEAR_LINE);
  }
}
