/* Reads from a worker's transcript the tool calls that may have changed a file. */

import * as z from 'zod';
import { HOST_TOOLS } from '../../context/roles.ts';
import { isExpected } from '../../core/errors.ts';
import { callsOf, type ToolCall } from '../../core/messages.ts';
import type { RolloutRecord } from '../../rollout/records.ts';
import type { ShellCommand } from '../../tools/approval-policy.ts';
import type { Invocation } from '../../tools/tool.ts';
import { toolsNamed } from '../../tools/toolbox.ts';

/** A shell command, or an edit. */
export interface WorkerWrite {
  /** The call, as one line. */
  action: string;
  command?: ShellCommand;
  /** The file that an edit is aimed at, as the worker wrote it. */
  path?: string;
}

const editInput = z.object({ path: z.string() });

export function writesOfWorker(transcript: RolloutRecord[], worker: string): WorkerWrite[] {
  return transcript
    .flatMap((record) => (record.type === 'reply' && record.agent === worker ? callsOf(record) : []))
    .flatMap((call) => invocationOf(call) ?? [])
    .filter((invocation) => invocation.writes())
    .map(({ action, command, input }) => ({ action, command, path: editInput.safeParse(input).data?.path }));
}

function invocationOf(call: ToolCall): Invocation | undefined {
  try {
    return toolsNamed(HOST_TOOLS)
      .find(({ name }) => name === call.name)
      ?.prepare(JSON.parse(call.arguments));
  } catch (error) {
    if (!isExpected(error) && !(error instanceof SyntaxError)) throw error;
    // The call's arguments were invalid, so it never ran.
    return undefined;
  }
}
