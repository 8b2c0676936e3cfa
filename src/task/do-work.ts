/* The three ways to do a task's work: run its command, run the plan that it includes, or prompt its worker. */

import { LONGEST_TIMER_SECONDS } from '../config/schema.ts';
import { childOf, MYCO } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { saysDiskIsFull } from '../core/full-disk.ts';
import type { Content } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import { paragraphs } from '../core/text.ts';
import { diffCommits } from '../git/tree-diff.ts';
import { requireRoom } from '../hosts/disk-room.ts';
import { unlessLocal } from '../hosts/host.ts';
import { hasKeptItsWork, isLeftToWorker } from '../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import { withoutTokens } from './checks/stray-files/secrets.ts';
import { rejectionMessage, subplanNote, taskPrompt, unfinishedSubplanNote } from './prompt.ts';
import { successorOf, takeUpRetry } from './retry.ts';
import { hasWorktree, type OpenTask } from './task.ts';

export interface WorkOptions {
  /** False once the work has come back from its checks. From then on the worker is prompted, and no command or subplan runs again. */
  isFirst: boolean;
  /** Records that the work begins. */
  begin: () => void;
}

/** A summary of work that is done, or what its worker is blocked by. */
export type WorkResult = { summary: string } | { question: string } | { needs: string[] };

/** Does a task's work. Throws if the work fails. */
export async function doWork(task: OpenTask, { isFirst, begin }: WorkOptions): Promise<WorkResult> {
  const { run, subplan } = task.spec;
  if (isFirst && run) return { summary: await runCommand(task, run, begin) };
  await takeUpRetry(task);
  begin();
  return isFirst && subplan && !isLeftToWorker(task.facts)
    ? { summary: await runSubplan(task, subplan) }
    : promptWorker(task);
}

export function interruptedError(command: string): MycoError {
  return new MycoError('Interrupted', `The command \`${command}\` was interrupted, and is not run again unasked.`);
}

async function runCommand(task: OpenTask, command: string, begin: () => void): Promise<string> {
  const { spec, agent, checkout, deps, signal } = task;
  const { phase, commandResult: ran } = task.facts;
  if (ran?.passed === false)
    throw commandError(task, failure('CommandFailed', `The command \`${command}\` failed.`, ran));
  if (phase === 'work' && !ran) throw interruptedError(command);
  if (!ran) {
    // The command gets only one run, so a full disk is waited out before it begins.
    await requireRoom(checkout.sandboxed.api, checkout.folder);
    begin();
    deps.supervisor.recordState(agent.address, 'act');
    await deps.rollout.synced();
    const context = { env: checkout.env, stage: 'task', task: agent.address } as const;
    // If the task has its own `timeout`, its `Deadline` enforces that, so the usual time limit on a command is lifted.
    const limit = spec.timeoutSeconds === undefined ? undefined : LONGEST_TIMER_SECONDS;
    const error = await deps.commands.run('run', command, context, checkout.sandboxed, signal, limit);
    if (error) throw commandError(task, error);
  }
  return `Ran \`${command}\`.`;
}

/** A command that has run out of disk space may have had effects, so the user decides whether it runs again. */
function commandError({ spec, agent }: OpenTask, error: ErrorInfo): MycoError {
  const { output = '' } = error;
  if (!saysDiskIsFull(output)) return MycoError.fromJSON(error);
  const message = `The command \`${spec.run}\` ran out of disk space, and is not run again unasked.`;
  const hint = `Free some space, and check what it did. Then \`myco retry ${agent.address.slice(1)}\` runs it again.`;
  return new MycoError('Interrupted', message, { hint, output });
}

async function runSubplan({ agent, deps, records, signal }: OpenTask, subplan: ResolvedPlan): Promise<string> {
  const { rollout, supervisor, mailboxes } = deps;
  supervisor.recordState(agent.address, 'waiting');
  // What the user has said to this task so far goes into the prompts of the subplan's tasks, so it is marked as read here.
  if (!rollout.state.plans.has(agent.address)) await mailboxes.take(agent.address);
  supervisor.slots.release(agent.address);
  const summary = await deps.runSubplan(subplan, agent, signal);
  records.reported({ summary });
  return summary;
}

/** Prompts the worker, and records what it reports. The summary that this resolves with is of the whole task. */
async function promptWorker(task: OpenTask): Promise<WorkResult> {
  const { spec, agent, facts, checkout, upstream, records } = task;
  const { planContext, maxAttempts } = task.deps;
  const { hasPrompt, rejection, retries } = facts;
  const isDone = (id: string): boolean =>
    hasKeptItsWork(facts) && task.deps.rollout.state.tasks.get(childOf(agent.address, id))?.status === 'done';
  const prompt = hasPrompt
    ? []
    : [
        ...taskPrompt(planContext, spec, agent.address, checkout, upstream, await mergedFilesOf(task)),
        ...(retries.some(({ account }) => account) ? unfinishedSubplanNote(spec, isDone) : subplanNote(spec)),
      ];
  const feedback = rejection ? rejectionMessage(rejection, maxAttempts) : [];

  const outcome = await runWorker(task, [...prompt, ...feedback]);
  const { summary } = outcome;
  const isPlain = (outcome.status === 'done' && !outcome.reported) || undefined;
  // Only a plan's task can be blocked. A spawned child that has a question fails, and its parent reads the question.
  const { question, needs } = (outcome.status !== 'done' && planContext.plan && outcome) || {};
  if (needs) return { needs };
  if (question !== undefined) return { question };
  if (summary !== undefined) records.reported({ summary, isPlain });
  if (outcome.status !== 'done' && !standsByItsAnswer(task, outcome.error)) throw MycoError.fromJSON(outcome.error);

  // A later report often describes only a fix, yet may correct the first report. So the summary has both.
  const { first = '', last = '' } = facts.reports;
  return { summary: withoutTokens(last.includes(first) ? last : paragraphs(first, `Later: ${last}`)) };
}

/** The files that other tasks have changed before this one, if it builds on any. The project's layout does not show those. */
async function mergedFilesOf(task: OpenTask): Promise<string[]> {
  if (!hasWorktree(task) || task.spec.after.length === 0) return [];
  const { projectGit, planBase, base } = task.checkout;
  return (await diffCommits(projectGit, planBase, base)).flatMap(({ after }) => after?.path ?? []);
}

/** Whether the worker is a scripted model that ran out of replies when it was challenged. Its earlier answer then stands. */
function standsByItsAnswer({ agent, facts }: OpenTask, { code }: ErrorInfo): boolean {
  const isScript = agent.model?.provider === null && !agent.model.externalAgent;
  return isScript && code === 'RequestRejected' && facts.reports.open.length > 0;
}

/** Runs the worker until its assignment ends. `content` is empty for a resumed worker that already has its assignment. */
async function runWorker(task: OpenTask, content: Content): Promise<Outcome> {
  const { agent, signal } = task;
  const { supervisor, restorer, conflictWatcher } = task.deps;
  const { folder, branch, env, sandboxed } = task.checkout;
  if (content.length > 0) await supervisor.deliver({ to: agent.address, from: MYCO, kind: 'assignment', content });
  const host = unlessLocal(sandboxed.host.name);
  const workFolder = { host, folder, env, writeRoot: branch ? folder : undefined };
  supervisor.update(agent, { workFolder, successor: successorOf(task)?.model });
  restorer.resumeChildren(agent);
  const unwatch = hasWorktree(task) ? conflictWatcher.watch(agent.address, task.checkout.wip) : undefined;
  return supervisor.run(agent, signal).finally(() => {
    supervisor.update(agent, { workFolder: undefined });
    unwatch?.();
  });
}
