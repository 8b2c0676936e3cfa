import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { MycoError } from '../src/index.ts';
import { addAcp } from './commands/acp.ts';
import { addApprovalCommands } from './commands/approve.ts';
import { addAttach } from './commands/attach.ts';
import { addClean } from './commands/clean.ts';
import { addCompletion } from './commands/completion.ts';
import { addConfigCommands } from './commands/config.ts';
import { addImportCommand } from './commands/import.ts';
import { addDemo } from './commands/demo.ts';
import { addDoctor } from './commands/doctor.ts';
import { addFollow } from './commands/follow.ts';
import { addFork } from './commands/fork.ts';
import { addHost } from './commands/host.ts';
import { addHosts } from './commands/hosts.ts';
import { addLogs } from './commands/logs.ts';
import { addMcp } from './commands/mcp.ts';
import { addMemory } from './commands/memory.ts';
import { addOrchestrate } from './commands/orchestrate.ts';
import { addPlan } from './commands/plan.ts';
import { addPrompt } from './commands/prompt.ts';
import { addReport } from './commands/report.ts';
import { addResume } from './commands/resume.ts';
import { addRetry } from './commands/retry.ts';
import { addSearchCommands } from './commands/search.ts';
import { addSessions } from './commands/sessions.ts';
import { addSteer } from './commands/steer.ts';
import { addSubtreeCommands } from './commands/subtree.ts';
import { addTree } from './commands/tree.ts';
import { addWhy } from './commands/why.ts';
import { addWorker } from './commands/worker.ts';
import { addExamples } from './examples.ts';
import { exitCodeOfError } from './exit-codes.ts';
import { forgetLauncher } from './hang-up.ts';
import { groupHelp } from './help.ts';
import { adviceOnUnknownFlag } from './other-agents-flags.ts';
import { printError, printJson } from './output.ts';
import { refuseStrayCommands } from './stray-command.ts';

// Ignore write errors, so that a run goes on when the reader of its output exits, as `head` does.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

/** Runs the command in `process.argv`, and sets `process.exitCode`. The tests call it many times in one process. */
export async function main(): Promise<void> {
  forgetLauncher();
  try {
    await createProgram().parseAsync();
  } catch (thrown) {
    if (!(thrown instanceof CommanderError && thrown.exitCode === 0)) fail(thrown);
  }
}

function createProgram(): Command {
  const program = new Command('myco')
    .description(
      'Gives a list of tasks to coding agents, and merges what passes your tests. With no command, it is a chat, and the prompt is its first message.',
    )
    .version(manifest.version)
    .enablePositionalOptions()
    .configureOutput({ outputError: () => undefined })
    .exitOverride();

  addPrompt(program);
  // In `myco -p tree`, the word "tree" is a prompt, so no subcommand is registered for such a command line.
  const [, , ...words] = process.argv;
  if (!(words[0]?.startsWith('-') && words.some((word) => word === '-p' || word === '--print'))) {
    for (const add of [
      addOrchestrate,
      addPlan,
      addAttach,
      addResume,
      addRetry,
      addFollow,
      addFork,
      addTree,
      addLogs,
      addSessions,
      addReport,
      addWhy,
      addSearchCommands,
      addSteer,
      addSubtreeCommands,
      addApprovalCommands,
      addClean,
      addHosts,
      addWorker,
      addMemory,
      addMcp,
      addAcp,
      addConfigCommands,
      addImportCommand,
      addDoctor,
      addCompletion,
      addDemo,
      addHost,
    ])
      add(program.helpCommand(true));
  }
  refuseStrayCommands(program);
  groupHelp(program);
  addExamples(program);
  return program;
}

function fail(thrown: unknown): void {
  const error =
    thrown instanceof CommanderError
      ? new MycoError('UsageInvalid', thrown.message.replace(/^error: /, ''), { hint: hintFor(thrown) })
      : MycoError.from(thrown);
  // Look for `--json` in the raw arguments, since the error may be that the flags could not be parsed.
  if (process.argv.includes('--json')) printJson({ type: 'error', ...error.toJSON() });
  printError(error);
  process.exitCode = exitCodeOfError(error);
}

function hintFor({ code, message }: CommanderError): string | undefined {
  return code === 'commander.unknownOption'
    ? (adviceOnUnknownFlag(message) ?? 'Run `myco --help`. Text that starts with a dash goes after `--`.')
    : undefined;
}
