import { ROOT, type Address } from '../../core/address.ts';
import { startOf } from '../../core/cuts.ts';
import { CANCELLED_BY_USER, MycoError } from '../../core/errors.ts';
import { redacted } from '../../core/secrets.ts';
import { readUncommittedChanges } from '../../git/uncommitted-changes.ts';
import { gitWithoutHost } from '../../git/in-process-git.ts';
import { putNotice, type Mailboxes } from '../../mailbox/mailboxes.ts';
import type { Approvals } from '../../supervisor/approvals.ts';
import type { MailRouter } from '../../supervisor/mail-router.ts';
import type { LiveAgent } from '../../supervisor/registry.ts';
import type { Spawner } from '../../supervisor/spawner.ts';
import type { Supervisor } from '../../supervisor/supervisor.ts';
import { invokedBy, type Extensions } from '../../tool-runtime/extensions.ts';
import type { Hooks } from '../../tool-runtime/hooks.ts';
import type { HostTools } from '../../tool-runtime/host-tools.ts';
import { contextUseOf } from './context-use.ts';
import { mcpStatesOf } from './mcp-states.ts';
import { spendingOf } from './spending.ts';
import { reviewRequestFor } from './review-request.ts';
import type { Control } from './socket.ts';
import { buildViewUpdate, type ViewUpdateDeps } from './view-update.ts';
import { LONGEST_TITLE } from '../store.ts';
import type { Preflight } from '../preflight.ts';
import { prepareMessage } from '../prepare-message.ts';
import { recordMeta } from '../records.ts';

const SHELL_LIMITS = { timeoutSeconds: 3600, outputBytes: 24_000 };

/** The steer that an interrupt sends to any agent but the root of a chat. */
export const INTERRUPT_MESSAGE = 'Stop what you are doing, and think again.';

export type ControlHandlers = Omit<Control, 'tree'>;

interface ControlDeps extends Omit<ViewUpdateDeps, 'registry'> {
  supervisor: Supervisor;
  mailboxes: Mailboxes;
  mailRouter: MailRouter;
  approvals: Approvals;
  hostTools: HostTools;
  spawner: Spawner;
  extensions: Extensions;
  hooks: Hooks;
  retry: Control['retry'];
}

/** What the user can do to the agents of a session. */
export function createControlHandlers(deps: ControlDeps, preflight: Preflight): ControlHandlers {
  const { rollout, supervisor, mailboxes, mailRouter, approvals, hostTools, spawner } = deps;
  const { registry } = supervisor;
  const tell = ({ address: to }: LiveAgent, words: string): Promise<unknown> => putNotice(rollout, to, words);
  const retitle = async (words: string): Promise<void> => {
    await recordMeta(rollout, { agent: ROOT, title: startOf(deps.redact(words), LONGEST_TITLE) });
  };
  const chatRoot = (): LiveAgent => {
    const root = registry.get(ROOT);
    if (root.isChatRoot) return root;
    throw new MycoError('UsageInvalid', 'Only a chat can do that, and this session is not one.', {
      hint: '`myco` starts a chat.',
    });
  };
  return {
    glance(query) {
      approvals.noteViewer();
      return buildViewUpdate(query, { ...deps, registry });
    },
    answer: ({ id, allowed, reason, always }) =>
      always && allowed ? approvals.allowAlways(id) : approvals.answer(id, allowed, reason),
    compact: ({ agent, focus }) => supervisor.compact(registry.find(agent), focus),
    retry: deps.retry,
    async changes({ agent }) {
      const git = await hostTools.gitOf(registry.find(agent));
      return redacted(await readUncommittedChanges(git), deps.redact);
    },
    retitle: ({ title }) => retitle(title),
    prompts: async () => deps.extensions.mcp?.prompts.commands() ?? [],
    completePrompt: async ({ line }) => deps.extensions.mcp?.prompts.complete(line) ?? [],
    contextUse: ({ agent }) => contextUseOf(registry.find(agent).address, rollout),
    spending: async () => spendingOf(rollout.state.agents.values()),
    mcpStates: async () => redacted(mcpStatesOf(preflight.config, deps.extensions.mcp), deps.redact),
    async steer({ agent: name, text: words, interrupt, attachments = [] }, signal) {
      const agent = registry.find(name);
      approvals.noteMessage();
      const named = await invokedBy(words, deps.extensions, signal);
      const invoked = await prepareMessage(words, named, agent, { ...deps, preflight }, signal);
      const [readers] = await Promise.all([
        mailRouter.steer(agent, words, interrupt, [...invoked, ...attachments]),
        rollout.state.meta.title || retitle(words),
      ]);
      return readers;
    },
    async withdraw({ agent: name }) {
      const agent = registry.find(name);
      // Withdraw only from a running worker. Any other agent may have been woken for this message, and would find nothing to read.
      const words = agent.runningWorker && (await mailboxes.withdrawSteer(agent.address));
      if (words !== undefined) await mailRouter.reportWithdrawal(agent, words);
      return words ?? null;
    },
    async pause({ agent: name, paused }) {
      const agent = registry.find(name);
      await supervisor.setPaused(agent, paused);
      return agent.address;
    },
    async cancel({ agent: name }) {
      const agent = registry.find(name);
      refuseIfEnded(agent);
      await supervisor.cancel(agent, new MycoError('Cancelled', CANCELLED_BY_USER));
      await rollout.synced();
      return agent.address;
    },
    async interrupt({ agent: name }) {
      const agent = registry.find(name);
      if (!agent.isChatRoot) {
        refuseIfEnded(agent);
        await mailRouter.steer(agent, INTERRUPT_MESSAGE, true);
        return;
      }
      if (!agent.assignment) return;
      await supervisor.cancel(agent, new MycoError('Cancelled', 'Interrupted by the user.'), { alone: true });
      await tell(agent, 'The user interrupted your turn there.');
      // Messages that were typed during the interrupted turn start the next turn.
      if (!agent.assignment && mailboxes.hasUnreadSteering(ROOT)) supervisor.wake(agent);
    },
    async retune(overrides) {
      const root = chatRoot();
      if (root.assignment)
        throw new MycoError('UsageInvalid', 'The model cannot change in the middle of a turn.', {
          hint: 'Wait for its end, or press Esc.',
        });
      supervisor.update(root, { model: await preflight.setModel(overrides) });
      await rollout.append({ type: 'session.retuned', terms: preflight.sessionSettings });
    },
    async chargeDraft(charge) {
      chatRoot();
      await rollout.append({ type: 'session.drafted', ...charge });
    },
    async shell({ command }, signal) {
      const root = chatRoot();
      const answer = await hostTools.apiFor(root).bash({ command, unconfined: true, limits: SHELL_LIMITS }, signal);
      await tell(root, `The user ran this themselves: ${command}\n\n<output>\n${answer.words}\n</output>`);
      return { ...answer, words: deps.redact(answer.words) };
    },
    async review({ target }) {
      const root = chatRoot();
      const git = gitWithoutHost(preflight.locations.cwd, preflight.config.toolEnv).withoutHooks();
      const { subject, task } = await reviewRequestFor(target, git);
      const reviewer = await spawner.reviewer(root, task);
      const relay = 'When it reports, give the user all of its findings, and change nothing until they ask.';
      await Promise.all([
        tell(root, `The user has asked ${reviewer} to review ${subject}. ${relay}`),
        rollout.state.meta.title || retitle(`Review of ${subject}`),
      ]);
      return { reviewer, subject };
    },
    async orchestrate({ plan }) {
      const root = chatRoot();
      const started = await spawner.plan(root, plan);
      await Promise.all([
        tell(root, `The user has run the plan ${plan}. ${started}`),
        rollout.state.meta.title || retitle(plan),
      ]);
      return started;
    },
  };
}

function refuseIfEnded({ address, assignment, assignedBelow }: LiveAgent): void {
  if (!assignment && assignedBelow === 0) throw alreadyEnded(address);
}

export function alreadyEnded(agent: Address): MycoError {
  return new MycoError('UsageInvalid', `${agent} has already ended.`, { hint: '`myco tree` shows how.' });
}
