import type { Command } from 'commander';
import { readMemory } from '../../src/internal.ts';
import { print, printJson } from '../output.ts';
import { printable } from '../tui/text.ts';

export function addMemory(program: Command): void {
  program
    .command('memory')
    .description('print the notes that agents have kept, and the folders in which to edit them')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const folders = await readMemory();
      if (command.optsWithGlobals().json) return printJson(folders);
      const parts = folders.flatMap(({ scope, folder, notes }) => [
        `# Of the ${scope}, in ${folder}${notes.length === 0 ? ': none' : ''}`,
        ...notes.map(({ name, text }) => `## ${name}\n${text}`),
      ]);
      print(printable(parts.join('\n\n')));
    });
}
