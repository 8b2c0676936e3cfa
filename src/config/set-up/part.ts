/* The contents of one file of a Claude Code or Codex set-up, in a form that is the same for both programs. */
import { decodeText } from '../../core/encoding.ts';
import { catchUnreadable, readProjectFile } from '../../core/project-file.ts';
import type { Layer } from '../layer.ts';

/** This limit is large because Claude Code keeps its history in the same file as its MCP servers. */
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
  /** Whether the setting was meant to forbid something, in which case every run warns that it does not load. */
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
  /** Rules in Claude Code's syntax. `deny` and `ask` only make myco stricter, so they need no trust. */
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

/** Requires approval for all commands, reads, edits, web pages and MCP calls, so that an unreadable guard does not fail open. */
export function askForEverything(part: SetUpPart, what: string, fault: string): void {
  part.ask.push('Bash', 'Edit', 'Read', 'WebFetch', 'mcp__*');
  const note = `${fault} Until that is mended, every command, read, edit, web page and MCP call needs approval.`;
  part.leftovers.push({ what, note, isGuard: true });
}
