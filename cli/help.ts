/* `myco --help`: the commands that a newcomer needs, each with a line, and the others by name in groups. */
import type { Command, Help } from 'commander';

const TO_START = {
  plan: 'draft a plan for a goal',
  orchestrate: 'run a plan: tasks in parallel, each tested, then merged',
  resume: 'go on with a chat, or with a run that stopped',
  doctor: 'check your set-up, and say how to fix it',
  demo: 'watch an example plan run; needs no key',
};

const GROUPS = {
  'Watch a run': ['attach', 'tree', 'logs'],
  'Steer a run': ['steer', 'pause', 'unpause', 'cancel', 'approve', 'deny'],
  'After a run': ['report', 'why', 'retry', 'follow', 'fork', 'sessions', 'clean'],
  'Your project': ['search', 'index', 'memory'],
  'Set up': ['config', 'trust', 'import', 'mcp', 'hosts', 'completion'],
  Serve: ['acp', 'worker', 'host'],
};

/** Call this once every command is added, or the commands would inherit the layout. */
export function groupHelp(program: Command): void {
  program.configureHelp({ formatHelp });
}

function formatHelp(program: Command, help: Help): string {
  const section = (heading: string, rows: [term: string, text: string][]): string[] => {
    const width = Math.max(...rows.map(([term]) => term.length));
    return help.formatItemList(
      heading,
      rows.map(([term, text]) => help.formatItem(term, width, text, help)),
      help,
    );
  };
  const has = (name: string): boolean => program.commands.some((command) => command.name() === name);
  return [
    `Usage: ${help.commandUsage(program)}\n`,
    `${help.boxWrap(program.description(), help.helpWidth ?? 80)}\n`,
    ...section('Start here:', Object.entries(TO_START)),
    ...section(
      'More commands (`myco COMMAND --help` explains each):',
      Object.entries(GROUPS).map(([group, names]) => [group, names.filter(has).join(', ')]),
    ),
    ...section(
      'Options:',
      help.visibleOptions(program).map((option) => [help.optionTerm(option), help.optionDescription(option)]),
    ),
  ].join('\n');
}
