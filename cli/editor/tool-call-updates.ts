import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type * as acp from '@agentclientprotocol/sdk';
import * as z from 'zod';
import type { SessionEvent } from '../../src/index.ts';
import {
  endOf,
  fromHome,
  parseJson,
  textOf,
  type ChatInputSources,
  type ToolCall,
  type ViewUpdate,
} from '../../src/internal.ts';
import { readCall, type CallInput, type ReadCall } from '../chat/call-input.ts';
import { oneLine, printable } from '../tui/text.ts';
import { verbatimContent, type SendUpdate } from './updates.ts';

const EDIT_TOOL = 'str_replace_based_edit_tool';
const MAX_TITLE_CHARS = 200;
const MAX_OUTPUT_CHARS = 16_000;

type Heading = [kind: acp.ToolKind, ...words: (string | undefined)[]];

const EDIT_HEADINGS: Record<string, Heading | undefined> = {
  view: ['read', 'Read'],
  create: ['edit', 'Write'],
  delete: ['delete', 'Delete'],
};

const HEADINGS = new Map<string, (input: CallInput) => Heading>([
  ['bash', ({ command }) => ['execute', command]],
  [EDIT_TOOL, ({ command = '', path }) => [...(EDIT_HEADINGS[command] ?? ['edit', 'Edit']), path]],
  ['search', ({ query }) => ['search', 'Search', query]],
  ['browse', ({ url, query }) => ['fetch', 'Browse', url ?? query]],
  ['spawn', ({ name }) => ['other', 'Spawn', name]],
  ['send', ({ to }) => ['other', 'Send to', to]],
  ['skill', ({ name }) => ['read', 'Skill', name]],
]);

interface OpenCall {
  shown: acp.ToolCall;
  /** The shell command that the call runs, and the output that the editor has of it so far. */
  command?: string;
  output?: string;
  /** What the call means to change, by its arguments. */
  proposed: acp.Diff[];
  /** The text of each of those files just before the call ran. */
  before?: Map<string, string | null | undefined>;
}

/** The root's tool calls, from the reply that makes each to its result. */
export class ToolCallUpdates {
  /** Where the root's relative paths start. */
  folder = '/';
  readonly #open = new Map<string, OpenCall>();

  constructor(
    private readonly send: SendUpdate,
    private readonly files: Pick<ChatInputSources, 'textOfFile'>,
  ) {}

  /** Handles an event of the root. Files are read for a diff only if `isLive`, since then the call has not yet changed them. */
  take(event: SessionEvent, { isLive }: { isLive: boolean }): void {
    if (!('agent' in event) || event.agent !== '/') return;
    if (event.type === 'reply')
      for (const part of event.parts) if (part.type === 'call') this.#announce(part, event.seq, isLive);
    if (event.type === 'tool.intent' && isLive) this.#start(event.callId);
    if (event.type === 'tool.result') this.#finish(event);
  }

  /** An unfinished call of the root, as the editor has it. */
  shown(callId: string): acp.ToolCall | undefined {
    return this.#open.get(callId)?.shown;
  }

  get hasRunningCommand(): boolean {
    return [...this.#open.values()].some(({ command, before }) => command !== undefined && before !== undefined);
  }

  /** Sends the end of what each running command has printed, if that has changed. */
  showOutput(running: NonNullable<ViewUpdate['running']>): void {
    for (const call of this.#open.values()) {
      // `running` has long commands cut short, so this call's entry is the longest one that its command starts with.
      const fitting = running.filter(({ command }) => call.before && call.command?.startsWith(command));
      const output = fitting.sort((a, b) => b.command.length - a.command.length)[0]?.output;
      if (!output || output === call.output) continue;
      call.output = output;
      const content = [verbatimContent(printable(output))];
      this.send({ sessionUpdate: 'tool_call_update', toolCallId: call.shown.toolCallId, content });
    }
  }

  failUnfinished(): void {
    for (const { shown } of this.#open.values())
      this.send({ sessionUpdate: 'tool_call_update', toolCallId: shown.toolCallId, status: 'failed' });
    this.#open.clear();
  }

  #announce(call: ToolCall, seq: number, isLive: boolean): void {
    const parts = readCall(call);
    const headings = parts.map(headingOf);
    // A file on another host is not one that the editor can open.
    const files = parts.flatMap(({ name, input }) =>
      name === EDIT_TOOL && input.path && (input.host ?? 'local') === 'local'
        ? { input, path: resolve(this.folder, fromHome(input.path, homedir())) }
        : [],
    );
    const proposed = files.flatMap(({ input, path }) =>
      input.command === 'view' ? [] : this.#propose(input, path, isLive),
    );
    const shown: acp.ToolCall = {
      // `seq` makes the id unique, since some providers restart the numbering of calls in each reply.
      toolCallId: `${seq}-${call.id}`,
      title: oneLine(headings.map(({ title }) => title).join(', '), MAX_TITLE_CHARS) || call.name,
      kind: headings[0]?.kind ?? 'other',
      status: 'pending',
      locations: [...new Set(files.map(({ path }) => path))].map((path) => ({ path })),
      content: proposed.map(asContent),
      rawInput: parseJson(call.arguments, z.unknown()),
    };
    this.#open.set(call.id, { shown, proposed, command: parts.find(({ name }) => name === 'bash')?.input.command });
    this.send({ sessionUpdate: 'tool_call', ...shown });
  }

  #propose({ command, old_str, new_str, file_text, insert_text }: CallInput, path: string, isLive: boolean): acp.Diff {
    const isWholeFile = command === 'create' || command === 'delete';
    const oldText = isWholeFile ? ((isLive ? this.files.textOfFile(path) : null) ?? null) : (old_str ?? '');
    return { path, oldText, newText: file_text || insert_text || new_str || '' };
  }

  #start(callId: string): void {
    const call = this.#open.get(callId);
    if (!call) return;
    call.before = new Map(call.proposed.map(({ path }) => [path, this.files.textOfFile(path)]));
    this.send({ sessionUpdate: 'tool_call_update', toolCallId: call.shown.toolCallId, status: 'in_progress' });
  }

  #finish({ callId, content, isError }: Extract<SessionEvent, { type: 'tool.result' }>): void {
    const call = this.#open.get(callId);
    if (!call) return;
    this.#open.delete(callId);
    const output = textOf(content);
    const kept = output.length > MAX_OUTPUT_CHARS ? `…${endOf(output, MAX_OUTPUT_CHARS)}` : output;
    const diffs = isError ? [] : this.#changesOf(call);
    this.send({
      sessionUpdate: 'tool_call_update',
      toolCallId: call.shown.toolCallId,
      status: isError ? 'failed' : 'completed',
      content: diffs.length > 0 ? diffs.map(asContent) : [verbatimContent(kept)],
    });
  }

  /** Each whole file before and after, where both are known, and otherwise what the arguments say. */
  #changesOf({ proposed, before }: OpenCall): acp.Diff[] {
    if (!before) return proposed;
    return [...before].flatMap(([path, oldText]) => {
      const newText = this.files.textOfFile(path);
      const isKnown = oldText !== undefined && newText !== undefined && oldText !== newText;
      return isKnown ? { path, oldText, newText: newText ?? '' } : proposed.filter((diff) => diff.path === path);
    });
  }
}

function headingOf({ name, input }: ReadCall): { kind: acp.ToolKind; title: string } {
  const [kind, ...words]: Heading = HEADINGS.get(name)?.(input) ?? ['other', name];
  return { kind, title: [...words, input.host && `on ${input.host}`].filter(Boolean).join(' ') };
}

function asContent(diff: acp.Diff): acp.ToolCallContent {
  return { type: 'diff', ...diff };
}
