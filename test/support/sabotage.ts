/* Ways to make a shard or a host of a running session fail. */
import { join } from 'node:path';
import { REPOSITORY } from './build.ts';
import { mark } from './marks.ts';
import { parseRun, type Project } from './project.ts';

/** A command that marks itself as `begun`, and goes on until its host is lost. */
export const ENDLESS_COMMAND = `${mark('begun')}; sleep 600`;

/** Signals the host that runs `ENDLESS_COMMAND`, once one does. */
export async function signalHost(project: Project, signal: NodeJS.Signals): Promise<void> {
  process.kill((await project.marked('begun')).host(), signal);
}

/** Runs a command with `--json`, in a process whose shards fail on the cues of `saboteur.cjs`. */
export async function runWithSaboteur(project: Project, args: string[], nodeOptions = '') {
  const NODE_OPTIONS = `--require ${JSON.stringify(join(REPOSITORY, 'test/support/saboteur.cjs'))} ${nodeOptions}`;
  return parseRun(await project.run([...args, '--json'], { env: { NODE_OPTIONS } }));
}
