import type { Command } from 'commander';
import { clean, type CleanOptions } from '../../src/internal.ts';
import { print, printHint, printJson } from '../output.ts';
import { diskSize } from '../tui/format-numbers.ts';
import { oneLine } from '../tui/text.ts';

export function addClean(program: Command): void {
  program
    .command('clean')
    .description('remove the worktrees, branches, long output and caches that sessions have left, but no unmerged work')
    .option('--session <id>', 'clean up after this session only')
    .option('--force', 'remove unmerged work too')
    .option('--all', 'remove the caches that the next session would need again too')
    .option('--dry-run', 'only say what would be removed')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { json, session, force, all, dryRun } = command.optsWithGlobals<CleanOptions & { json?: boolean }>();
      const { removed, kept, caches, bytes } = await clean({ session, force, all, dryRun });
      if (json) return printJson({ removed, kept, caches, bytes });
      const items = [...caches, ...removed.map((item) => ({ ...item, reason: undefined })), ...kept];
      for (const { kind, name, reason, ...item } of items) {
        const line = reason
          ? `Kept ${kind} ${name}: ${reason}`
          : `${dryRun ? 'Would remove' : 'Removed'} ${kind} ${name}`;
        print(oneLine(line + sizeNote(item)));
      }
      if (bytes > 0) print(`${dryRun ? 'Would free' : 'Freed'} ${diskSize(bytes)}.`);
      if (items.length === 0) print('Nothing to clean.');
      if (kept.length > 0 && !force)
        printHint('`myco resume ID` goes on with a session, and --force removes unmerged work too.');
    });
}

function sizeNote({ bytes }: { bytes: number }): string {
  return bytes > 0 ? ` (${diskSize(bytes)})` : '';
}
