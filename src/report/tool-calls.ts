/* Reads the arguments of recorded tool calls, to find which call wrote a line. */
import { posix } from 'node:path';
import * as z from 'zod';
import { BASH, EDIT } from '../context/roles.ts';
import type { ToolCall } from '../core/messages.ts';
import { plainCallsOf } from '../tools/recorded-calls.ts';
import { whatMayWrite } from '../tools/shell/read-only.ts';

/** The shortest text that counts as a match. A shorter text can occur by chance in a command, or in another line. */
const SHORTEST_DISTINCTIVE_TEXT = 8;

/** A line, and the path of its file from the root of the repository. */
export interface Line {
  path: string;
  text: string;
}

const argumentsSchema = z.object({
  command: z.string().default(''),
  path: z.string().default(''),
  old_str: z.string().default(''),
  new_str: z.string().optional(),
  file_text: z.string().optional(),
  insert_text: z.string().optional(),
  task: z.string().optional(),
});

/** Whether a call's arguments contain the line, and write it to the line's file. What a generator or a formatter wrote is not seen. */
export function writesLine(call: ToolCall, line: Line): boolean {
  const text = line.text.trim();
  return plainCallsOf(call).some(({ name, input: understood }) => {
    const input = argumentsSchema.safeParse(understood).data;
    if (!input || text === '') return false;
    if (name === EDIT) return editsLine(input, { ...line, text });
    return name === BASH && echoesLine(input.command, { ...line, text });
  });
}

/** What a `spawn` call asked for, without the preamble that myco puts before it. */
export function taskGivenBy(call: ToolCall): string | undefined {
  return argumentsSchema.safeParse(plainCallsOf(call)[0]?.input).data?.task;
}

function editsLine(input: z.infer<typeof argumentsSchema>, { path, text }: Line): boolean {
  const target = posix.normalize(input.path.replace(/^~\//, '/'));
  if (input.command === 'view' || (posix.isAbsolute(target) ? !target.endsWith(`/${path}`) : target !== path))
    return false;
  // A replacement may be only a part of the line.
  const containsLine = (passage: string): boolean =>
    passage
      .split('\n')
      .map((piece) => piece.trim())
      .some((piece) => piece === text || (piece.length >= SHORTEST_DISTINCTIVE_TEXT && text.includes(piece)));
  return containsLine(input.file_text ?? input.insert_text ?? input.new_str ?? '') && !containsLine(input.old_str);
}

function echoesLine(command: string, { path, text }: Line): boolean {
  return (
    text.length >= SHORTEST_DISTINCTIVE_TEXT &&
    command.includes(text) &&
    command.includes(posix.basename(path)) &&
    whatMayWrite(command) !== undefined
  );
}
