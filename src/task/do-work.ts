/* The three ways to do a task's work: run its command, run the plan that it includes, or prompt its worker. */

import { LONGEST_TIMER_SECONDS } from '../config/schema.ts';
import { MYCO } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import { unlessLocal } from '../hosts/host.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import { ASK_AGAIN, rejectionMessage, subplanNote, taskPrompt } from './prompt.ts';
import { hasWorktree, type OpenTask } from './task.ts';

const LONGEST_QUOTE = 500;

export interface WorkOptions {
  /** False once the work has come back from its checks. From then on the worker is prompted, and no command or subplan runs again. */
  isFirst: boolean;
  /** Records that the work begins. */
  begin: () => void;
}

/** Does a task's work, and resolves with a summary of it. Throws if the work fails. */
export function doWork(task: OpenTask, { isFirst, begin }: WorkOptions): Promise<string> {
  const { run, subplan } = task.spec;
  const { hasPrompt, rejection } = task.facts;
  if (isFirst && run) return runCommand(task, run, begin);
  begin();
  return isFirst && subplan && !hasPrompt && !rejection ? runSubplan(task, subplan) : promptWorker(task);
}

export function interruptedError(command: string): MycoError {
  return new MycoError('Interrupted', `The command \`${command}\` was interrupted, and is not run again unasked.`);
}

async function runCommand(task: OpenTask, command: string, begin: () => void): Promise<string> {
  const { spec, agent, checkout, deps, signal } = task;
  const { phase, commandResult: ran } = task.facts;
  if (ran?.passed === false) throw new MycoError('CommandFailed', `The command \`${command}\` failed.`, ran);
  if (phase === 'work' && !ran) throw interruptedError(command);
  if (!ran) {
    begin();
    deps.supervisor.recordState(agent.address, 'act');
    await deps.rollout.synced();
    const context = { env: checkout.env, stage: 'task', task: agent.address } as const;
    // A task's own timeout is kept by its deadline, and replaces the usual limit on a command.
    const limit = spec.timeoutSeconds === undefined ? undefined : LONGEST_TIMER_SECONDS;
    const error = await deps.commands.run('run', command, context, checkout.sandboxed, signal, limit);
    if (error) throw MycoError.fromJSON(error);
  }
  return `Ran \`${command}\`.`;
}

async function runSubplan({ agent, deps, signal }: OpenTask, subplan: ResolvedPlan): Promise<string> {
  const { rollout, supervisor, mailboxes } = deps;
  supervisor.recordState(agent.address, 'waiting');
  // What the user has said to this task so far goes into the prompts of the subplan's tasks, so it is marked as read here.
  if (!rollout.state.plans.has(agent.address)) await mailboxes.take(agent.address);
  supervisor.slots.release(agent.address);
  return deps.runSubplan(subplan, agent, signal);
}

/** Prompts the worker, and resolves with its summary. A worker that neither reports nor changes anything is asked once more, then fails. */
async function promptWorker(task: OpenTask): Promise<string> {
  const { spec, agent, facts, checkout, upstream } = task;
  const { planContext, maxAttempts } = task.deps;
  const { hasPrompt, rejection } = facts;
  const prompt = hasPrompt
    ? []
    : [...taskPrompt(planContext, spec, agent.address, checkout, upstream), ...subplanNote(spec)];
  const feedback = rejection ? rejectionMessage(rejection, maxAttempts) : [];

  for (let content = [...prompt, ...feedback]; ; content = ASK_AGAIN) {
    const { reported, summary } = await runWorker(task, content);
    // A spawned child need not change a file, since it may have been asked only for an answer, which its parent can judge.
    if (reported || !planContext.plan || (await hasWorked(task))) return summary;
    if (!facts.wasAskedAgain) continue;
    const quote = summary.slice(0, LONGEST_QUOTE);
    throw new MycoError('NothingChanged', `The worker changed nothing and did not report. It said: ${quote}`);
  }
}

/** Runs the worker until its assignment ends. `content` is empty for a resumed worker that already has its assignment. */
async function runWorker(task: OpenTask, content: Content): Promise<{ summary: string; reported: boolean }> {
  const { agent, signal } = task;
  const { supervisor, restorer, conflictWatcher } = task.deps;
  const { folder, branch, env, sandboxed } = task.checkout;
  if (content.length > 0) await supervisor.deliver({ to: agent.address, from: MYCO, kind: 'assignment', content });
  const host = unlessLocal(sandboxed.host.name);
  supervisor.update(agent, { workFolder: { host, folder, env, writeRoot: branch ? folder : undefined } });
  restorer.resumeChildren(agent);
  const unwatch = hasWorktree(task) ? conflictWatcher.watch(agent.address, task.checkout.wip) : undefined;
  const outcome = await supervisor.run(agent, signal).finally(() => {
    supervisor.update(agent, { workFolder: undefined });
    unwatch?.();
  });
  if (outcome.status === 'done') return outcome;
  throw MycoError.fromJSON(outcome.error);
}

/** Whether the worker has changed files. It must also have called a tool, since in a shared folder a change may be another task's. */
async function hasWorked({ spec, agent, checkout, deps }: OpenTask): Promise<boolean> {
  return (spec.subplan !== undefined || deps.rollout.state.agent(agent.address).toolCalls > 0) && checkout.hasChanges();
}
