/* Judges a plan's merged whole with its `accept` gate and a last review, and words what they find as a task. */

import { childOf, isWithin } from '../core/address.ts';
import { failure, isBug, MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Evidence } from '../core/evidence.ts';
import { paragraphs } from '../core/text.ts';
import type { HostFaults } from '../limits/host-faults.ts';
import { unlessLocal } from '../hosts/host.ts';
import type { CheckFacts } from '../rollout/evidence-facts.ts';
import { known } from '../rollout/facts-helpers.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import { wholeReviewPrompt } from '../task/review/prompts.ts';
import { runReviewer, type ReviewerDeps } from '../task/review/reviewer.ts';
import type { GitWorkspace } from '../workspace/git-workspace.ts';
import { recordPlanEvidence } from './records.ts';

export interface WholeCheckDeps extends ReviewerDeps {
  agent: LiveAgent;
  plan: ResolvedPlan;
  workspace: GitWorkspace;
  session: string;
  hostFaults: HostFaults;
}

export class WholeCheck {
  constructor(private readonly deps: WholeCheckDeps) {}

  /** Resolves with why the whole may not land, if it may not. What is on record for this version of the work is not done again. */
  async run(
    options: { isComplete: boolean; isLastRound: boolean },
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    const { agent, plan, workspace, hostFaults } = this.deps;
    const { accept, reviewModel, rules } = plan;
    if (accept && !this.#checks.evidence.has('accept'))
      await this.#record(
        acceptEvidence(await hostFaults.outlast(agent.address, () => workspace.runAccept(signal), signal)),
      );
    const rejected = this.#acceptFailure();

    if (reviewModel && !this.#checks.evidence.has('review')) {
      const skip = (detail: string): Evidence => ({ check: 'review', outcome: 'skipped', detail });
      if (!options.isComplete) await this.#record(skip('Not every task has merged.'));
      else if (plan.pullRequest && workspace.queue.tip === workspace.origin.base)
        await this.#record(skip('No task has merged since the last push.'));
      else if (rejected && options.isLastRound) await this.#record(skip('`accept` fails.'));
      else await this.#record(await hostFaults.outlast(agent.address, () => this.#review(reviewModel, signal), signal));
    }
    const review = this.#checks.evidence.get('review');
    const isRefused = review?.outcome === 'failed' || (review?.outcome === 'flagged' && rules.strict);
    return rejected ?? (isRefused ? failure('ReviewFailed', review.detail) : undefined);
  }

  /** The text of a task that fixes what `run` has found, or undefined if no task could. It does not give away the `accept` command. */
  fixTask(): Pick<TaskSpec, 'title' | 'body'> | undefined {
    const { plan } = this.deps;
    const [rejected, review] = [this.#acceptFailure(), this.#checks.evidence.get('review')];
    const objection = review?.outcome === 'failed' && review.detail;
    if (!rejected && !objection) return undefined;
    const output = rejected?.output?.replaceAll(plan.accept ?? '', '[the acceptance check]').trimEnd();
    const titles = plan.listed.filter(({ state }) => state !== 'excluded').map(({ id, title }) => `- ${id}: ${title}`);
    return {
      title: `Fix what ${rejected ? 'the acceptance check' : 'the review of the whole plan'} found`,
      body: paragraphs(
        'These tasks of the plan have merged, and their work is in your folder. `git log` has their reports.',
        titles.join('\n'),
        rejected && 'The whole fails an acceptance check, which you cannot see or run. Find the cause, and fix that.',
        output && `<output>\n${output}\n</output>`,
        objection,
        'If it cannot be fixed properly, report failed and say why: that is an honest way out.',
      ),
    };
  }

  get #checks(): Readonly<CheckFacts> {
    const { agent, rollout } = this.deps;
    return known(rollout.state.plans, agent.address).checks;
  }

  #acceptFailure(): ErrorInfo | undefined {
    const { outcome, detail = '' } = this.#checks.evidence.get('accept') ?? {};
    const output = this.deps.rollout.state.plans.get(this.deps.agent.address)?.acceptOutput;
    return outcome === 'failed' ? failure('AcceptFailed', detail, { output }) : undefined;
  }

  #record({ output, ...evidence }: Evidence & { output?: string }): Promise<void> {
    return recordPlanEvidence(this.deps.agent.address, { evidence, output }, this.deps.rollout);
  }

  async #review(model: string, signal: AbortSignal): Promise<Evidence> {
    const { agent, plan, workspace, session, rollout, modelNamed } = this.deps;
    await modelNamed(model).catch(withoutModel('to review the whole'));
    const { state } = rollout;
    const { tip, facts } = workspace.queue;
    const whole = {
      context: plan.context,
      tasks: state.specsOf(agent.address, plan.tasks).map((spec) => ({
        spec,
        facts: state.task(childOf(agent.address, spec.id)),
      })),
      leftOut: plan.listed.filter((task) => task.state === 'excluded').map(({ id }) => id),
      steered: [...state.steered].filter(({ address }) => isWithin(address, agent.address)),
      git: workspace.project.repository.git,
      from: facts?.userCommit ?? workspace.origin.base,
      to: tip,
    };
    return workspace.worktrees.spare.use(undefined, tip, signal, async (worktree) => {
      const { folder, git, sandboxed } = worktree;
      const env = { MYCO_SESSION: session, MYCO_SLOT: '0', ...git.env };
      await worktree.setup.run({ stage: 'landing', env }, signal);
      await worktree.copies.addDocuments();
      const workFolder = { host: unlessLocal(sandboxed.host.name), folder, env, writeRoot: folder };
      const prompt = (): ReturnType<typeof wholeReviewPrompt> => wholeReviewPrompt(whole, folder);
      return runReviewer({ owner: agent, checks: this.#checks, model, workFolder, prompt }, this.deps, signal);
    });
  }
}

/**
 * Turns the error for an unusable model into `LandingBlocked`, so that a resume tries again. A plan of
 * commands, or one that ran on a fleet, may get this far without needing a model on this machine.
 */
export function withoutModel(purpose: string, cause?: ErrorInfo): (thrown: unknown) => never {
  return (thrown) => {
    if (!(thrown instanceof MycoError) || isBug(thrown)) throw thrown;
    const sentences = [
      'The work has not landed.',
      cause?.message,
      `This machine has no model ${purpose}.`,
      thrown.message,
    ];
    throw new MycoError('LandingBlocked', sentences.filter(Boolean).join(' '), {
      hint: thrown.hint,
      output: cause?.output,
    });
  };
}

function acceptEvidence(error: ErrorInfo | undefined): Evidence & { output?: string } {
  if (!error) return { check: 'accept', outcome: 'passed', detail: 'The merged whole passed `accept`.' };
  return {
    check: 'accept',
    outcome: 'failed',
    detail: `The merged whole fails \`accept\`. ${error.message}`,
    output: error.output,
  };
}
