import type { Command } from 'commander';
import { describeConfig, trustProject, type Setting } from '../../src/internal.ts';
import { print, printAside, printJson } from '../output.ts';
import { printable } from '../tui/text.ts';

const COMMENT_COLUMN = 48;

export function addConfigCommands(program: Command): void {
  program
    .command('config')
    .description('print each setting, and where it comes from')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const configuration = await describeConfig();
      if (command.optsWithGlobals().json) return printJson(configuration);
      const { settings, ignored, warnings } = configuration;
      print(linesOf(settings));
      if (ignored.length > 0) print(`\n# Ignored until \`myco trust\`:\n${linesOf(ignored)}`);
      for (const warning of warnings) printAside(printable(warning));
    });

  program
    .command('trust')
    .description('accept the settings of this project that can run commands, redirect keys or loosen guards')
    .option('--revoke', 'ignore them again')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { revoke = false, json } = command.optsWithGlobals<{ revoke?: boolean; json?: boolean }>();
      const settings = await trustProject({ revoke });
      if (json) return printJson({ trusted: !revoke, settings });
      if (settings.length === 0) return print('This project has no settings that need trust.');
      print(
        `${linesOf(settings)}\n\n${revoke ? 'These are ignored from now on.' : 'These are trusted, until any of them changes.'}`,
      );
    });
}

function linesOf(settings: Setting[]): string {
  const lineOf = ({ key, value, source }: Setting): string =>
    `${`${key} = ${JSON.stringify(value)}`.padEnd(COMMENT_COLUMN)}  # ${source}`;
  return printable(settings.map(lineOf).join('\n'));
}
