/*
 * Puts an external agent's tool calls in the words of myco's own tools. Approvals, hooks, the checks, `myco why` and the
 * screen then read them as they read any other call.
 */
import type { ToolCallContent, ToolCallUpdate } from '@agentclientprotocol/sdk/unstable';
import * as z from 'zod';
import { BASH, EDIT } from '../../context/roles.ts';
import { shellWord } from '../../core/shell-word.ts';

export const MCP_SERVER_NAME = 'myco';
/** The tools of myco that an external agent gets, if its role has them. They need nothing but the supervisor. */
export const SHARED_TOOLS = ['report', 'send', 'agents'];
export const READ_MAIL_TOOL = 'read_mail';
const TOOL_NAME = `(${[...SHARED_TOOLS, READ_MAIL_TOOL].join('|')})`;
/** How agents name a tool of myco's MCP server: `mcp__myco__report`, `myco_report`, `myco: report` or `report (myco MCP Server)`. */
const OWN_TOOL = new RegExp(String.raw`^(mcp[_.]+)?myco(_+|\.|: |/)${TOOL_NAME}$|^${TOOL_NAME} \(myco MCP Server\)$`);

/** All that an agent has said of one call. `printed` is the output that it has sent in pieces. */
export type ExternalCall = ToolCallUpdate & { printed: string };

export interface TranslatedCall {
  name: string;
  input: unknown;
  /** What the call does, in one line. */
  action: string;
}

const commandSchema = z.object({ command: z.union([z.string().min(1), z.array(z.string()).transform(commandLineOf)]) });
const pieceSchema = z.object({ data: z.string() }).optional();
const printedSchema = z.object({ terminal_output: pieceSchema, terminal_output_delta: pieceSchema });
const rawOutputSchema = z.union([
  z.string(),
  z.object({ formatted_output: z.string() }).transform(({ formatted_output: output }) => output),
  z.object({ output: z.string() }).transform(({ output }) => output),
]);

export function mergeUpdate(known: ExternalCall | undefined, update: ToolCallUpdate): ExternalCall {
  const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
  const { terminal_output: whole, terminal_output_delta: piece = whole } =
    printedSchema.safeParse(update._meta).data ?? {};
  const printed = (known?.printed ?? '') + (piece?.data ?? '');
  const merged = { ...known, ...Object.fromEntries(given), toolCallId: update.toolCallId, printed };
  // An edit's last update may hold only its result.
  const lostDiffs = diffsOf(merged).length > 0 ? [] : diffsOf(known);
  return { ...merged, content: [...(update.content ?? known?.content ?? []), ...(update.content ? lostDiffs : [])] };
}

/** Whether a call is one of myco's own tools. A command or an edit never is, whatever its title. */
export function isOwnTool({ name, title, kind, rawInput }: ExternalCall): boolean {
  return kind !== 'edit' && !commandSchema.safeParse(rawInput).success && OWN_TOOL.test(name ?? title ?? '');
}

/** Whether enough is known of a call to record it. Its arguments can come in several updates, and an edit's only at its end. */
export function isWhollyKnown(call: ExternalCall): boolean {
  if (call.kind === 'edit') return false;
  return call.status === 'in_progress'
    ? call.kind !== 'execute' || hasInput(call) || !call.rawInput
    : commandSchema.safeParse(call.rawInput).success;
}

export function translateCall(call: ExternalCall): TranslatedCall[] {
  const { kind, name, rawInput, locations } = call;
  const title = call.title ?? name ?? kind ?? 'tool';
  const path = locations?.[0]?.path;
  const edits = diffsOf(call).map(editOf);
  if (edits.length > 0) return edits;
  // An agent may run a search or a read as a command. If a call comes with no input, its title is the command.
  const command = commandSchema.safeParse(rawInput).data?.command ?? (kind === 'execute' && !hasInput(call) && title);
  if (command && kind !== 'other') return [{ name: BASH, input: { command }, action: command }];
  if (path && kind === 'read') return [{ name: EDIT, input: { command: 'view', path }, action: `view ${path}` }];
  if (path && (kind === 'edit' || kind === 'delete' || kind === 'move'))
    return [{ name: EDIT, input: { command: 'str_replace', path }, action: `${kind} ${path}` }];
  // Of a search, Codex gives only a title.
  if (kind === 'search' && !hasInput(call)) return [{ name: kind, input: { title }, action: title }];
  return [{ name: name ?? kind ?? 'tool', input: rawInput, action: title }];
}

/** As `translateCall`, but a command in a form that myco does not know goes by its title, so that the rules for commands hold. */
export function translateAsked(call: ExternalCall): TranslatedCall[] {
  const isUnknownForm = call.kind === 'execute' && !commandSchema.safeParse(call.rawInput).success;
  return translateCall(isUnknownForm ? { ...call, rawInput: undefined } : call);
}

export function outputOf({ content, printed, rawOutput, status }: ExternalCall): string {
  const said = (content ?? []).flatMap((part) =>
    part.type === 'content' && part.content.type === 'text' ? part.content.text : [],
  );
  return (
    printed ||
    rawOutputSchema.safeParse(rawOutput).data ||
    said.join('\n') ||
    (status === 'failed' ? 'It failed.' : '(no output)')
  );
}

type Diff = Extract<ToolCallContent, { type: 'diff' }>;

export function diffsOf(call: Pick<ToolCallUpdate, 'content'> | undefined): Diff[] {
  return call?.content?.filter((part) => part.type === 'diff') ?? [];
}

function editOf({ path, oldText, newText }: Diff): TranslatedCall {
  const input = oldText
    ? { command: 'str_replace', path, old_str: oldText, new_str: newText }
    : { command: 'create', path, file_text: newText };
  return { name: EDIT, input, action: `${input.command} ${path}` };
}

function hasInput({ rawInput }: ExternalCall): boolean {
  return typeof rawInput === 'object' && rawInput !== null && Object.keys(rawInput).length > 0;
}

/** The script of `bash -lc SCRIPT`, or else the words as a shell would need them. */
function commandLineOf(words: string[]): string {
  const [program = '', flag = '', script] = words;
  const isScript = words.length === 3 && /(^|\/)(ba|z)?sh$/.test(program) && /^-l?c$/.test(flag);
  return isScript && script ? script : words.map(shellWord).join(' ');
}
