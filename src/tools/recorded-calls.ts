/* Reads a recorded call for those who show or trace it, in the tool's own words however the model wrote it. */
import * as z from 'zod';
import { EDIT, PATCH } from '../context/roles.ts';
import { parseJson } from '../core/json.ts';
import type { ToolCall } from '../core/messages.ts';
import { invocationOf } from './toolbox.ts';

export interface PlainCall {
  name: string;
  input: unknown;
}

/** The call as it was understood. A patch is one call of the editor for each file, whose `command` may also be `delete`. */
export function plainCallsOf(call: ToolCall): PlainCall[] {
  const invocation = invocationOf(call);
  if (!invocation) return [{ name: call.name, input: parseJson(call.arguments, z.unknown()) }];
  const { tool, hookInputs } = invocation;
  return hookInputs.map((input) => ({ name: tool === PATCH ? EDIT : tool, input }));
}
