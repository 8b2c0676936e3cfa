import * as z from 'zod';
import type { ToolCall } from '../../src/internal.ts';
// Not by way of `internal.ts`, since every command would then load every tool.
import { plainCallsOf } from '../../src/tools/recorded-calls.ts';

const optionalText = z.string().optional().catch(undefined);
const inputSchema = z.object({
  command: optionalText,
  path: optionalText,
  host: optionalText,
  shell: optionalText,
  old_str: optionalText,
  new_str: optionalText,
  file_text: optionalText,
  insert_text: optionalText,
  insert_line: z.int().optional().catch(undefined),
  name: optionalText,
  task: optionalText,
  to: optionalText,
  message: optionalText,
  summary: optionalText,
  status: optionalText,
  query: optionalText,
  url: optionalText,
});
export type CallInput = z.infer<typeof inputSchema>;

export interface ReadCall {
  name: string;
  input: CallInput;
}

/** The arguments of a call that are worth showing. A patch gives one call of the edit tool for each file. */
export function readCall(call: ToolCall): ReadCall[] {
  return plainCallsOf(call).map(({ name, input }) => ({ name, input: inputSchema.safeParse(input).data ?? {} }));
}
