import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { FORMAT_VERSION, type RolloutRecord } from '../../src/rollout/records.ts';
import { replay } from '../../src/rollout/replay.ts';
import { Rollout, type RolloutOptions } from '../../src/rollout/rollout.ts';
import { scratch } from './scratch.ts';

/** A real rollout in which `agents` exist. */
export async function openRollout(agents: string[], options: Partial<RolloutOptions> = {}) {
  const folder = join(scratch(), 'session');
  const ignore = () => undefined;
  const rollout = await Rollout.create(folder, {
    now: Date.now,
    redact: (text) => text,
    onRecord: ignore,
    onFailure: ignore,
    ...options,
  });
  onTestFinished(() => rollout.close());
  await rollout.append({
    type: 'session',
    version: FORMAT_VERSION,
    id: 's',
    project: '/p',
    cwd: '/p',
    title: 't',
    terms: {},
  });
  await Promise.all(
    ['/', ...agents].map((agent) =>
      rollout.append({ type: 'agent.spawned', agent, role: 'worker', model: null, readOnly: [] }),
    ),
  );
  return { folder, rollout };
}

export async function recordsIn(folder: string): Promise<RolloutRecord[]> {
  const records = [];
  for await (const [record] of replay(folder)) records.push(record);
  return records;
}
