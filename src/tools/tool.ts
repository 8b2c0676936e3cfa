import * as z from 'zod';
import { describeIssues, toolFailure } from '../core/errors.ts';
import { text, type Content, type ToolSpec } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import type { ShellCommand } from './approval-policy.ts';
import type { Answer, HostToolApi, ToolLimits } from './host-tool-contract.ts';
import type { ExtensionApi } from './extension-contract.ts';
import type { DelegationApi } from './delegation-contract.ts';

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
  /** Ends the agent's assignment. */
  outcome?: Outcome;
}

/** A call whose arguments have been checked. */
export interface Invocation {
  /** What the call does, in one line. */
  action: string;
  input: unknown;
  /** The shell command that the call runs, if any. */
  command: ShellCommand | undefined;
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
  scheduling: Scheduling;
  spec(): ToolSpec;
  prepare(input: unknown): Invocation;
}

interface Definition<Input> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  scheduling?: Scheduling;
  action(input: Input): string;
  command?(input: Input): ShellCommand | undefined;
  writes?(input: Input): string | undefined;
  run(input: Input, context: ToolContext): Promise<ToolOutput>;
}

export function defineTool<Input>(definition: Definition<Input>): Tool {
  const { name, description, scheduling = 'concurrent' } = definition;
  return {
    name,
    scheduling,
    spec() {
      const { $schema: _, ...parameters } = z.toJSONSchema(definition.input, { io: 'input', override: dropBounds });
      return { name, description, parameters };
    },
    prepare(raw) {
      const input = checkArguments(definition.input, withoutNulls(raw));
      return {
        input,
        action: definition.action(input),
        command: definition.command?.(input),
        writes: () => definition.writes?.(input),
        run: (context) => definition.run(input, context),
      };
    },
  };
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

/** Drops null arguments. Models often write null for an argument that they mean to leave out. */
function withoutNulls(input: unknown): unknown {
  if (typeof input !== 'object' || input === null) return input;
  return Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
}

/** Bounds cost tokens in every request, and no ordinary call comes near them. One that does is told the bound. */
function dropBounds({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void {
  for (const bound of ['minimum', 'exclusiveMinimum', 'maximum', 'minLength', 'maxLength', 'maxItems'])
    delete jsonSchema[bound];
  if (jsonSchema.default === '') delete jsonSchema.default;
}
