/* What one file of another program's set-up comes to, in terms that do not depend on the program. */
import { decodeText } from '../../core/encoding.ts';
import { catchUnreadable, readProjectFile } from '../../core/project-file.ts';
import type { Layer } from '../layer.ts';

/** Claude Code keeps its history in the same file as its MCP servers. */
const LARGEST_USER_FILE_BYTES = 64 * 1024 * 1024;
const LARGEST_PROJECT_FILE_BYTES = 1024 * 1024;

export const CLAUDE_EVENTS = [
  'PreToolUse',
  'PostToolUse',
  'PostToolUseFailure',
  'UserPromptSubmit',
  'Stop',
  'SubagentStop',
  'SessionStart',
  'SessionEnd',
  'Notification',
  'PreCompact',
] as const;
export type ClaudeEvent = (typeof CLAUDE_EVENTS)[number];

export interface ClaudeHook {
  event: ClaudeEvent;
  /** Names joined by `|`, or a regular expression. Empty for everything. */
  matcher: string;
  /** A permission rule that a tool call must match too. */
  condition?: string;
  command: string;
  timeoutSeconds: number;
  isAsync: boolean;
  /** The digest of each script of the project that the hook runs, by its path in the project. */
  scripts: Record<string, string>;
}

export interface UnloadedSetting {
  what: string;
  /** Why it does not load, and what to use instead. */
  note: string;
  /** Whether it was meant to stop something, so that every run must warn of it. */
  isGuard?: boolean;
  /** The top-level settings that `myco import --write` makes of it. */
  conversion?: Pick<Layer, 'model' | 'effort'>;
}

export interface SetUpFile {
  file: string;
  owner: 'user' | 'project';
  /** Links are not followed out of this folder. */
  root: string;
}

export interface SetUpPart extends SetUpFile {
  /** Rules in Claude Code's syntax. These two only make myco stricter, so they need no trust. */
  deny: string[];
  ask: string[];
  allow: string[];
  hooks: ClaudeHook[];
  env: Record<string, string>;
  mcp: NonNullable<Layer['mcp']>;
  /** The shell commands in the body of a custom command. */
  inlineCommands: string[];
  disabledServers: string[];
  /** Undefined if the file does not say. */
  disablesHooks?: boolean;
  leftovers: UnloadedSetting[];
}

export function emptyPart(file: SetUpFile): SetUpPart {
  const lists = { deny: [], ask: [], allow: [], hooks: [], inlineCommands: [], disabledServers: [], leftovers: [] };
  return { ...file, ...lists, env: {}, mcp: {} };
}

/** The text of a part's file, or '' if there is none. A file that cannot be read becomes a leftover. */
export function textOfPart({ file, root, owner, leftovers }: SetUpPart): string {
  const maxBytes = owner === 'user' ? LARGEST_USER_FILE_BYTES : LARGEST_PROJECT_FILE_BYTES;
  const bytes = catchUnreadable(
    () => readProjectFile(file, { root, maxBytes }),
    (reason) => leftovers.push({ what: 'the whole file', note: `It is not read: ${reason}.`, isGuard: true }),
  );
  return bytes ? decodeText(bytes).trim() : '';
}

/** Stands in for a guard that cannot be understood, so that it does not fail open. */
export function askForEverything(part: SetUpPart, what: string, fault: string): void {
  part.ask.push('Bash', 'Edit', 'Read', 'WebFetch', 'mcp__*');
  const note = `${fault} Until that is mended, every command, read, edit, web page and MCP call needs approval.`;
  part.leftovers.push({ what, note, isGuard: true });
}
