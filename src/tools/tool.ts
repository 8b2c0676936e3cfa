import * as z from 'zod';
import { PATCH } from '../context/roles.ts';
import { describeIssues, toolFailure } from '../core/errors.ts';
import type { FileDiff } from '../core/file-diff.ts';
import { text, type Content, type ToolCall, type ToolSpec } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs, someOf } from '../core/text.ts';
import type { ShellCommand } from './guarded-call.ts';
import { TOOL_DIALECTS } from './arguments/dialects.ts';
import { understand } from './arguments/understand.ts';
import type { ValueSchema } from './arguments/values.ts';
import type { Answer, HostToolApi, ToolLimits } from './host-tool-contract.ts';
import type { ExtensionApi } from './extension-contract.ts';
import type { DelegationApi } from './delegation-contract.ts';

const LONGEST_PATH = 4096;

/** Where an agent works. */
export interface WorkFolder {
  /** Absent for the local host. */
  host?: string;
  folder: string;
  /** Even with no sandbox, the edit tool changes nothing outside this folder. */
  writeRoot?: string;
  env?: Record<string, string>;
}

export interface ToolContext {
  callId: string;
  workFolder: WorkFolder;
  limits: ToolLimits;
  /** Carries the call to the main thread, which knows the agent's hosts, sandbox and rights. */
  port: HostToolApi & DelegationApi & ExtensionApi;
  /** The stamp of each file as the agent last saw it, by path. */
  stamps: ReadonlyMap<string, string>;
  signal: AbortSignal;
}

export interface ToolOutput {
  content: Content;
  isError?: boolean;
  cutShort?: boolean;
  seen?: { path: string; stamp: string };
  /** `seen`, for a call that changes several files. */
  seenFiles?: { path: string; stamp: string }[];
  diffs?: FileDiff[];
  /** Ends the agent's assignment. */
  outcome?: Outcome;
}

/** A call whose arguments have been understood and checked. Approvals, hooks and the run all see these. */
export interface Invocation {
  /** The tool that carries out the call. For a patch that was sent to `bash`, it is `apply_patch`. */
  tool: string;
  scheduling: Scheduling;
  /** What the call does, in one line. */
  action: string;
  input: unknown;
  /** The hooks run once with each of these. */
  hookInputs: unknown[];
  /** The shell command that the call runs, if any. */
  command: ShellCommand | undefined;
  /** The files and folders that the call names. */
  paths: string[];
  /** Tells the model which of its arguments have no effect, if any. */
  note?: string;
  /** Names the part of the call that may change a file, if any. */
  writes(): string | undefined;
  run(context: ToolContext): Promise<ToolOutput>;
}

/**
 * An `ordered` call runs before the calls that follow it. So do `grouped` calls, but together, so that they share an
 * fdatasync. A `waiting` call runs after all others, and needs no slot.
 */
type Scheduling = 'concurrent' | 'ordered' | 'grouped' | 'waiting';

export interface Tool {
  name: string;
  /** The tool as a model is shown it. With `isWhole`, it includes the `unlisted` arguments, which only some agents are offered. */
  spec(isWhole?: boolean): ToolSpec;
  prepare(input: unknown): Invocation;
}

interface Definition<Input> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** Arguments that are understood from any agent, but offered only to those that can use them. */
  unlisted?: string[];
  scheduling?: Scheduling;
  action(input: Input): string;
  command?(input: Input): ShellCommand | undefined;
  paths?(input: Input): string[];
  hookInputs?(input: Input): unknown[];
  writes?(input: Input): string | undefined;
  /** Whether the call changes nothing, and so may run despite an unknown argument. Any other call with one is refused. */
  isHarmless?(input: Input): boolean;
  /** The valid arguments that have no effect in this call, given its other arguments. */
  unused?(input: Input): string[];
  /** The call of another tool that this call amounts to, if any. */
  standsFor?(input: Input): Invocation | undefined;
  run(input: Input, context: ToolContext): Promise<ToolOutput>;
}

export function defineTool<Input>(definition: Definition<Input>): Tool {
  const { name, description, scheduling = 'concurrent' } = definition;
  let schema: ToolSpec['parameters'] | undefined;
  const parameters = (): ToolSpec['parameters'] => (schema ??= jsonSchemaOf(definition.input));
  return {
    name,
    spec(isWhole = false) {
      const all = Object.entries(parameters().properties as Record<string, ValueSchema>);
      const properties = Object.fromEntries(all.filter(([key]) => isWhole || !definition.unlisted?.includes(key)));
      return { name, description, parameters: { ...parameters(), properties } };
    },
    prepare(raw) {
      const { input, note } = readArguments(definition, parameters(), raw);
      const command = definition.command?.(input);
      const other = definition.standsFor?.(input);
      if (other) return { ...other, command, note };
      return {
        tool: name,
        scheduling,
        input,
        note,
        command,
        action: definition.action(input),
        hookInputs: definition.hookInputs?.(input) ?? [input],
        paths: (definition.paths?.(input) ?? []).map(checkPath),
        writes: () => definition.writes?.(input),
        run: (context) => definition.run(input, context),
      };
    },
  };
}

function readArguments<Input>(
  definition: Definition<Input>,
  parameters: ToolSpec['parameters'],
  raw: unknown,
): { input: Input; note: string | undefined } {
  const own = parameters.properties as Record<string, ValueSchema>;
  const dialect = TOOL_DIALECTS[definition.name];
  const { input: understood, unknown } = understand(raw, own, dialect);
  const listed = Object.keys(own).filter((key) => !definition.unlisted?.includes(key));
  const lacks = `${definition.name} does not take ${someOf(unknown)}. It takes ${listed.join(', ') || 'nothing'}.`;

  const { data: input, error } = definition.input.safeParse(understood);
  if (error) throw toolFailure(`Invalid arguments: ${describeIssues(error)}${unknown.length > 0 ? `. ${lacks}` : ''}`);
  const matters = unknown.some((argument) => !dialect?.needless?.includes(argument));
  if (matters && !definition.isHarmless?.(input)) throw toolFailure(`Not run, since ${lacks}`);
  const unused = definition.unused?.(input) ?? [];
  const notes = [
    unknown.length > 0 && `[Ignored: ${lacks}]`,
    unused.length > 0 && `[Ignored, as of no use in this call: ${unused.join(', ')}.]`,
  ];
  return { input, note: paragraphs(...notes) || undefined };
}

function checkPath(path: string): string {
  if (path.length <= LONGEST_PATH && !path.includes('\0')) return path;
  throw toolFailure(`Invalid arguments: a path may have at most ${LONGEST_PATH} characters, and no null byte.`);
}

function jsonSchemaOf(schema: z.ZodType): ToolSpec['parameters'] {
  const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: 'input', override: dropBounds });
  return parameters;
}

/** Parses a call's arguments. A model that was trained to send a patch as free text may send it with no JSON around it. */
export function parseArguments(call: ToolCall): unknown {
  const written = call.arguments.trim() || '{}';
  const input: unknown = written.startsWith('***') ? written : JSON.parse(written);
  return call.name === PATCH && typeof input === 'string' && input.startsWith('***') ? { patch: input } : input;
}

export async function textOutput(answer: Promise<Answer | string>): Promise<ToolOutput> {
  const said = await answer;
  return typeof said === 'string' ? { content: text(said) } : { content: text(said.words), isError: said.isError };
}

/** Prefixes an action with its host, if the call names one. */
export function onHost(host: string | undefined, action: string): string {
  return host === undefined ? action : `[${host}] ${action}`;
}

export function checkArguments<Input>(schema: z.ZodType<Input>, raw: unknown): Input {
  const parsed = schema.safeParse(raw);
  if (parsed.success) return parsed.data;
  throw toolFailure(`Invalid arguments: ${describeIssues(parsed.error)}`);
}

/**
 * Removes bounds such as `maxLength` from the schema that a model is shown, since they cost tokens in every request. They
 * are still checked, and the error names the bound.
 */
function dropBounds({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void {
  for (const bound of ['minimum', 'exclusiveMinimum', 'maximum', 'minLength', 'maxLength', 'maxItems'])
    delete jsonSchema[bound];
  if (jsonSchema.default === '') delete jsonSchema.default;
}
