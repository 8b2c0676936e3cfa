import type { Command } from 'commander';
import { diagnose, EFFORTS, type Diagnosis, type DoctorOptions } from '../../src/internal.ts';
import { agentOption, oneOf } from '../flags.ts';
import { print, printJson } from '../output.ts';
import { oneLine, painter, type Style } from '../tui/text.ts';

const STYLES: Record<Diagnosis['status'], Style> = { ok: 'green', warning: 'yellow', failed: 'red' };

export function addDoctor(program: Command): void {
  program
    .command('doctor')
    .description(
      'check Node, git, the config, the keys, the agents, the sandbox and the hosts, and say how to fix each problem',
    )
    .argument('[hosts...]', "the hosts to try (default: those in myco's config)")
    .option('--live', 'also have the model call a tool, and say what that took and cost')
    .addOption(agentOption('the external agent that must be installed'))
    .option('--model <provider/id>', 'the model to check (default: the one that a session would use)')
    .addOption(oneOf('--effort <level>', 'the effort to try it at (default: high)', EFFORTS))
    .option('--json', 'print JSON')
    .action(async (hosts: string[], _flags: unknown, command: Command) => {
      const { json, live, agent, model, effort } = command.optsWithGlobals<DoctorOptions & { json?: boolean }>();
      const findings = await diagnose({ hosts: hosts.length > 0 ? hosts : undefined, live, agent, model, effort });
      if (findings.some(({ status }) => status === 'failed')) process.exitCode = 1;
      if (json) return printJson(findings);
      const paint = painter(process.stdout);
      const rows = findings.flatMap(({ name, status, message, fix }) => [
        [paint(STYLES[status], status), oneLine(name), oneLine(message)],
        ...(fix ? [['', '', oneLine(`Fix: ${fix}`)]] : []),
      ]);
      const { columns } = await import('../tui/columns.ts');
      print(columns(rows).join('\n'));
    });
}
