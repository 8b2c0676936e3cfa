import { fallBackTo, MycoError } from '../../core/errors.ts';
import type { HostApi } from '../protocol.ts';
import { Job } from './job.ts';
import { NamedShell } from './named-shell.ts';
import type { Processes } from './processes.ts';

type JobCalls = Pick<HostApi, 'startJob' | 'awaitJob' | 'enter' | 'readJob' | 'writeJob' | 'stopJob' | 'release'>;

/** Each owner's jobs and shells. One that has ended can still be read, until its owner is released. */
export function jobCalls(processes: Processes): JobCalls {
  const owners = new Map<string, Map<string, Job>>();
  const find = ({ owner, id }: { owner: string; id: string }): Job => {
    const job = owners.get(owner)?.get(id);
    if (job) return job;
    throw new MycoError('ToolExecutionFailed', `${id} is gone: its host has been restarted.`);
  };
  return {
    async startJob(order) {
      const job = order.command === undefined ? new NamedShell(processes, order) : new Job(processes, order);
      owners.set(order.owner, (owners.get(order.owner) ?? new Map<string, Job>()).set(order.id, job));
      await job.controls;
    },
    async awaitJob(name) {
      const job = find(name);
      return { ...(await job.ended), tail: job.tail };
    },
    async enter(entering, signal) {
      const job = find(entering);
      if (job instanceof NamedShell) return job.enter(entering, signal);
      throw new MycoError('ToolExecutionFailed', `${entering.id} is not a shell.`);
    },
    readJob: async (name) => find(name).read(),
    writeJob: async ({ input, ...name }) => find(name).write(input),
    stopJob: async (name) => find(name).stop(),
    async release({ owner }) {
      const jobs = [...(owners.get(owner)?.values() ?? [])];
      owners.delete(owner);
      await Promise.all(
        [processes.release(owner), ...jobs.map((job) => job.stop())].map((end) => end.catch(fallBackTo(undefined))),
      );
    },
  };
}
