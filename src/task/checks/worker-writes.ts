/* Reads from a worker's transcript the tool calls that may have changed a file. */

import { callsOf } from '../../core/messages.ts';
import type { RolloutRecord } from '../../rollout/records.ts';
import type { ShellCommand } from '../../tools/guarded-call.ts';
import { invocationOf } from '../../tools/toolbox.ts';

/** A shell command, or an edit of one file. */
export interface WorkerWrite {
  /** The call, as one line. */
  action: string;
  command?: ShellCommand;
  /** The file that an edit is aimed at, as the worker wrote it. */
  path?: string;
}

export function writesOfWorker(transcript: RolloutRecord[], worker: string): WorkerWrite[] {
  return transcript
    .flatMap((record) => (record.type === 'reply' && record.agent === worker ? callsOf(record) : []))
    .flatMap((call) => invocationOf(call) ?? [])
    .filter((invocation) => invocation.writes())
    .flatMap(({ action, command, paths }): WorkerWrite[] =>
      paths.length > 0 ? paths.map((path) => ({ action, path })) : [{ action, command }],
    );
}
