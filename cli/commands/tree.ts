import type { Command } from 'commander';
import { readTree } from '../../src/index.ts';
import { print, printJson } from '../output.ts';
import { painter } from '../tui/text.ts';
import { treeLines } from '../tui/tree-table.ts';

export function addTree(program: Command): void {
  program
    .command('tree')
    .description('show the agents of a live or ended session')
    .option('--session <id>', "an id or the start of one (default: this project's live session, or its latest)")
    .option('--json', 'print it as JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { session, json } = command.optsWithGlobals<{ session?: string; json?: boolean }>();
      const tree = await readTree({ session });
      if (json) printJson(tree);
      else print(treeLines(tree, painter(process.stdout)).join('\n'));
    });
}
