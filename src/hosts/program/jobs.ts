import { fallBackTo, toolFailure } from '../../core/errors.ts';
import type { HostApi } from '../protocol.ts';
import { Job } from './job.ts';
import { NamedShell } from './named-shell.ts';
import type { Processes } from './processes.ts';
import type { WatchedCommands } from './watched-commands.ts';

type JobCalls = Pick<HostApi, 'startJob' | 'awaitJob' | 'enter' | 'readJob' | 'writeJob' | 'stopJob' | 'release'>;

/** Serves the calls for background jobs and named shells. A job that has ended can still be read, until its owner is released. */
export function jobCalls(processes: Processes, watched: WatchedCommands): JobCalls {
  const owners = new Map<string, Map<string, Job>>();
  const find = ({ owner, id }: { owner: string; id: string }): Job => {
    const job = owners.get(owner)?.get(id);
    if (job) return job;
    throw toolFailure(`${id} is gone: its host has been restarted.`);
  };
  return {
    async startJob(spec) {
      const job = spec.command === undefined ? new NamedShell(processes, spec) : new Job(processes, spec);
      owners.set(spec.owner, (owners.get(spec.owner) ?? new Map<string, Job>()).set(spec.id, job));
      await job.controls;
    },
    async awaitJob(name) {
      const job = find(name);
      return { ...(await job.ended), tail: job.tail };
    },
    async enter(params, signal) {
      const job = find(params);
      if (job instanceof NamedShell) return watched.during(params.watchId, () => job.tail, job.enter(params, signal));
      throw toolFailure(`${params.id} is not a shell.`);
    },
    readJob: async (name) => find(name).read(),
    writeJob: async ({ input, ...name }) => find(name).write(input),
    stopJob: async (name) => find(name).stop(),
    async release({ owner }) {
      const jobs = [...(owners.get(owner)?.values() ?? [])];
      owners.delete(owner);
      const ends = [processes.release(owner), ...jobs.map((job) => job.stop())];
      await Promise.all(ends.map((end) => end.catch(fallBackTo(undefined))));
    },
  };
}
