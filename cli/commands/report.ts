import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { reportSession, type Report } from '../../src/index.ts';
import { isExpected } from '../../src/internal.ts';
import { withSessionId, withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printHint, printJson, usageError } from '../output.ts';
import { oneLine } from '../tui/text.ts';

type Flags = SessionFlags & { html?: string };

export function addReport(program: Command): void {
  withSessionFlags(program.command('report'))
    .description("show what needs you, then each task's outcome, evidence, changes and cost")
    .argument('[id]', 'the same as --session')
    .option('--html <file>', 'also write one page with all the evidence, the timeline, costs and gate output')
    .action(async (id: string | undefined, _flags: unknown, command: Command) => {
      const { session, json, html } = withSessionId(id, command.optsWithGlobals<Flags>());
      const report = await reportSession({ session });
      if (html !== undefined) await writePage(html, report);
      if (json) return printJson(report);
      const { reportText } = await import('../tui/report.ts');
      print(reportText(report));
    });
}

async function writePage(file: string, report: Report): Promise<void> {
  const { reportPage } = await import('../html/page.ts');
  await writeFile(file, reportPage(report)).catch((error: Error) => {
    if (!isExpected(error)) throw error;
    const hint = 'Give --html the name of a file, in a folder that exists and that you can write.';
    throw usageError(`Cannot write ${file}: ${error.message}.`, hint);
  });
  printHint(`Wrote ${oneLine(file)}.`);
}
