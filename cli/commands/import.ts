import type { Command } from 'commander';
import { importSetUp, type ImportItem } from '../../src/internal.ts';
import { print, printJson } from '../output.ts';
import { oneLine, printable } from '../tui/text.ts';

export function addImportCommand(program: Command): void {
  program
    .command('import')
    .description('show what of a Claude Code or Codex set-up loads as it is, and what does not')
    .option('--write', 'trust your own hooks and servers, and copy your model and effort to the config')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { write, json } = command.optsWithGlobals<{ write?: boolean; json?: boolean }>();
      const report = await importSetUp({ write });
      if (json) return printJson(report);
      const waiting = report.waiting.map((item) => ({ ...item, note: `Run \`${item.note}\`.` }));
      const sections = [
        section('Loads as it is:', report.loaded),
        section('Waits for your trust:', waiting),
        section('Does not load:', report.leftOver),
        report.written.join('\n'),
      ];
      print(printable(sections.filter(Boolean).join('\n\n') || 'There is no set-up of Claude Code or Codex here.'));
    });
}

/** The items under the names of their files. */
function section(heading: string, items: ImportItem[]): string {
  const lines = items.flatMap(({ what, file, note }, index) => {
    const line = oneLine(note ? `${what}. ${note}` : what);
    if (file === null) return `  ${line}`;
    return file === items[index - 1]?.file ? `    ${line}` : [`  ${oneLine(file)}`, `    ${line}`];
  });
  return lines.length > 0 ? [heading, ...lines].join('\n') : '';
}
