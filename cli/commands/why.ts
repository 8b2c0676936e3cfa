import type { Command } from 'commander';
import { explainLine, type LineQuery } from '../../src/internal.ts';
import { print, printJson, usageError } from '../output.ts';

export function addWhy(program: Command): void {
  program
    .command('why')
    .description('name the task, agent, brief, steering and evidence behind a line')
    .argument('<file:line>', 'a line of the working tree, such as src/api.ts:12')
    .option('--json', 'print JSON')
    .action(async (location: string, _flags: unknown, command: Command) => {
      const { json } = command.optsWithGlobals<{ json?: boolean }>();
      const provenance = await explainLine(parseLocation(location));
      if (json) return printJson(provenance);
      const { provenanceText } = await import('../tui/provenance.ts');
      print(provenanceText(provenance));
    });
}

/** Parses `file:line`. A trailing `:column`, as compilers print, is ignored. */
function parseLocation(location: string): LineQuery {
  const [, file, line] = /^(.+?):(\d{1,9})(?::\d+)?$/s.exec(location) ?? [];
  if (file !== undefined) return { file, line: Number(line) };
  const hint = 'Give a file, a colon and a line number, as in `myco why src/api.ts:12`.';
  throw usageError(`"${location}" does not name a line.`, hint);
}
