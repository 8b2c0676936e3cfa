import type { Command } from 'commander';
import { clean, type CleanOptions } from '../../src/internal.ts';
import { print, printHint, printJson } from '../output.ts';
import { oneLine } from '../tui/text.ts';

export function addClean(program: Command): void {
  program
    .command('clean')
    .description("remove the worktrees and branches that this project's sessions have left, but no unmerged work")
    .option('--session <id>', 'clean up after this session only')
    .option('--force', 'remove unmerged work too')
    .option('--dry-run', 'only say what would be removed')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { json, session, force, dryRun } = command.optsWithGlobals<CleanOptions & { json?: boolean }>();
      const { removed, kept } = await clean({ session, force, dryRun });
      if (json) return printJson({ removed, kept });
      for (const { kind, name } of removed) print(oneLine(`${dryRun ? 'Would remove' : 'Removed'} ${kind} ${name}`));
      for (const { kind, name, reason } of kept) print(oneLine(`Kept ${kind} ${name}: ${reason}`));
      if (removed.length + kept.length === 0) print('Nothing to clean.');
      if (kept.length > 0 && !force)
        printHint('`myco resume ID` goes on with a session, and --force removes unmerged work too.');
    });
}
