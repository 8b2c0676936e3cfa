/* Decides which calls a tool name in a rule or a hook covers. The name may be myco's, or another coding agent's. */
import { BASH, BASIC_TOOLS, EDIT, governingTool, HOST_TOOLS, JOB } from './roles.ts';
import { matchesTool, MCP, PATCH, ROLE_TOOLS } from './roles.ts';

/** The parts of a tool call that decide which tool names cover it. */
export interface NamedCall {
  tool: string;
  /** Set for any call that runs a command, since input to a job may be run by a shell. */
  command?: unknown;
  input?: unknown;
}

const OWN_TOOLS = [...ROLE_TOOLS, ...BASIC_TOOLS, PATCH, 'orchestrate'];

const isOneOf =
  (...tools: string[]) =>
  ({ tool }: NamedCall): boolean =>
    tools.includes(tool);

/** Other harnesses' names, which are matched in any case. */
const FOREIGN_TOOLS: [names: string, covers: (call: NamedCall) => boolean][] = [
  ['bash shell local_shell exec_command run_shell_command', (call) => call.tool === BASH || Boolean(call.command)],
  ['bashoutput killshell killbash taskoutput taskstop write_stdin', isOneOf(JOB)],
  ['edit write multiedit write_file', isEdit],
  ['read read_file', isView],
  ['notebookedit', (call) => isEdit(call) && namesNotebook(call)],
  ['notebookread', (call) => isView(call) && namesNotebook(call)],
  ['grep glob ls', isOneOf('search')],
  ['webfetch web_fetch', (call) => call.tool === 'browse' && !argumentOf(call, 'query')],
  ['websearch web_search', (call) => call.tool === 'browse' && !argumentOf(call, 'url')],
  ['task agent', isOneOf('spawn', 'orchestrate')],
  ['sendmessage', isOneOf('send')],
  // myco has nothing like these, so there is nothing to guard.
  ['todowrite todoread enterplanmode exitplanmode askuserquestion slashcommand update_plan powershell', isOneOf()],
  [
    'enterworktree exitworktree croncreate crondelete cronlist lsp toolsearch taskcreate taskupdate tasklist taskget',
    isOneOf(),
  ],
];
const FOREIGN = new Map(FOREIGN_TOOLS.flatMap(([names, covers]) => names.split(' ').map((name) => [name, covers])));

/** Whether a name stands for something that myco knows. Which MCP tools there are is known only later. */
export function isKnownTool(pattern: string): boolean {
  return alternativesOf(pattern).every(
    (name) =>
      FOREIGN.has(name.toLowerCase()) ||
      name.startsWith(MCP) ||
      [...OWN_TOOLS, MCP].some((tool) => matchesTool(name.toLowerCase(), tool)),
  );
}

/** Whether any pattern covers a call. An unknown name covers every call that can change something, so that a typo lets nothing through. */
export function coversCall(patterns: string[], call: NamedCall): boolean {
  return patterns.flatMap(alternativesOf).some((name) => {
    if (!isKnownTool(name)) return mayChange(call);
    if (name.startsWith(MCP)) return matchesTool(name.replace(/\.\*$/, '*'), call.tool);
    return FOREIGN.get(name.toLowerCase())?.(call) ?? matchesTool(name.toLowerCase(), call.tool);
  });
}

export function isView(call: NamedCall): boolean {
  return call.tool === EDIT && argumentOf(call, 'command') === 'view';
}

export function isEdit(call: NamedCall): boolean {
  return governingTool(call.tool) === EDIT && !isView(call);
}

export function argumentOf({ input }: NamedCall, name: string): string | undefined {
  const value: unknown = typeof input === 'object' && input !== null ? Reflect.get(input, name) : undefined;
  return typeof value === 'string' ? value : undefined;
}

function namesNotebook(call: NamedCall): boolean {
  return /\.ipynb\b/i.test(argumentOf(call, 'path') ?? argumentOf(call, 'patch') ?? '');
}

function mayChange(call: NamedCall): boolean {
  const { tool } = call;
  return (HOST_TOOLS.includes(governingTool(tool)) && !isView(call)) || tool.startsWith(MCP);
}

/** The names in `Edit|Write`. `Bash(git push:*)` counts as all of `Bash`, which guards more and not less. */
function alternativesOf(pattern: string): string[] {
  return pattern
    .replace(/(?<=\w)\(.*/s, '')
    .split('|')
    .map((name) => name.trim());
}
