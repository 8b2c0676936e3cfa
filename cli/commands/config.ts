import type { Command } from 'commander';
import { describeConfig, trustProject, type Setting } from '../../src/internal.ts';
import { print, printStderr, printJson } from '../output.ts';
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
      print(settingLines(settings));
      if (ignored.length > 0) print(`\n# Ignored until \`myco trust\`:\n${settingLines(ignored)}`);
      for (const warning of warnings) printStderr(printable(warning));
    });

  program
    .command('trust')
    .description('accept the settings of this project that can run commands, redirect keys or loosen guards')
    .option('--user', 'accept your own hooks, allow rules and MCP servers of Claude Code and Codex, in every project')
    .option('--revoke', 'ignore those settings again')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const {
        revoke = false,
        user,
        json,
      } = command.optsWithGlobals<{ revoke?: boolean; user?: boolean; json?: boolean }>();
      const settings = await trustProject({ revoke, user });
      if (json) return printJson({ trusted: !revoke, settings });
      if (settings.length === 0)
        return print(`${user ? 'Your own set-up' : 'This project'} has no settings that need trust.`);
      const trusted = user
        ? 'These are trusted, and so is what you add to those files.'
        : 'These are trusted, until any of them changes.';
      const verdict = revoke ? 'These are ignored from now on.' : trusted;
      print(`${settingLines(settings)}\n\n${verdict}`);
    });
}

function settingLines(settings: Setting[]): string {
  const settingLine = ({ key, value, source }: Setting): string =>
    `${`${key} = ${JSON.stringify(value)}`.padEnd(COMMENT_COLUMN)}  # ${source}`;
  return printable(settings.map(settingLine).join('\n'));
}
