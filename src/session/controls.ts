import { MYCO, ROOT, type Address } from '../core/address.ts';
import { CANCELLED_BY_USER, MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import type { PortParts } from '../supervisor/ports.ts';
import type { Member } from '../supervisor/roster.ts';
import type { Control } from './control.ts';
import { glanceAt, type GlanceParts } from './glance.ts';
import { LONGEST_TITLE } from './directory.ts';
import type { Preflight } from './preflight.ts';

const SHELL_LIMITS = { timeoutSeconds: 3600, outputBytes: 24_000 };

/** What an interrupt says to an agent that is to go on. */
export const SECOND_THOUGHTS = 'Stop what you are doing, and think again.';

export type Controls = Omit<Control, 'tree'>;

/** What the user can do to the agents of a session. */
export function controlsOf(parts: PortParts & Pick<GlanceParts, 'news'>, preflight: Preflight): Controls {
  const { rollout, supervisor, mailboxes, post, approvals, hands, spawner } = parts;
  const { roster } = supervisor;
  const tell = ({ address: to }: Member, words: string): Promise<unknown> =>
    mailboxes.put({ to, from: MYCO, kind: 'notice', content: text(words) });
  const retitle = async (words: string): Promise<void> => {
    await rollout.append({ type: 'meta', agent: ROOT, title: parts.redact(words).slice(0, LONGEST_TITLE) });
  };
  const chatRoot = (): Member => {
    const root = roster.get(ROOT);
    if (root.lingers) return root;
    throw new MycoError('UsageInvalid', 'Only a chat can do that, and this session is not one.', {
      hint: '`myco` starts a chat.',
    });
  };
  return {
    glance: (query) => glanceAt(query, { ...parts, roster }),
    answer: ({ id, allowed, reason }) => approvals.answer(id, allowed, reason),
    compact: ({ agent, focus }) => supervisor.compact(roster.find(agent), focus),
    retitle: ({ title }) => retitle(title),
    async steer({ agent, text: words, interrupt, attachments = [] }) {
      const member = roster.find(agent);
      const skill = await parts.skills.invokedBy(words);
      const [readers] = await Promise.all([
        post.steer(member, words, interrupt, [...skill, ...attachments]),
        rollout.state.meta.title || retitle(words),
      ]);
      return readers;
    },
    async pause({ agent, paused }) {
      const member = roster.find(agent);
      await supervisor.setPaused(member, paused);
      return member.address;
    },
    async cancel({ agent }) {
      const member = roster.find(agent);
      refuseIfEnded(member);
      await supervisor.cancel(member, new MycoError('Cancelled', CANCELLED_BY_USER));
      await rollout.synced();
      return member.address;
    },
    async interrupt({ agent }) {
      const member = roster.find(agent);
      const { engagement } = member;
      if (!member.lingers) {
        refuseIfEnded(member);
        await post.steer(member, SECOND_THOUGHTS, true);
        return;
      }
      if (!engagement) return;
      engagement.abort(new MycoError('Cancelled', 'Interrupted by the user.'));
      await roster.until(() => member.engagement !== engagement);
      await tell(member, 'The user interrupted your turn there.');
      // What was typed during the turn is the next one.
      if (!member.engagement && mailboxes.hasUnreadSteering(ROOT)) supervisor.wake(member);
    },
    async retune(wishes) {
      const root = chatRoot();
      if (root.engagement)
        throw new MycoError('UsageInvalid', 'The model cannot change in the middle of a turn.', {
          hint: 'Wait for its end, or press Esc.',
        });
      root.model = await preflight.retune(wishes);
      await rollout.append({ type: 'session.retuned', terms: preflight.terms });
    },
    async shell({ command }, signal) {
      const root = chatRoot();
      const answer = await hands.of(root).bash({ command, limits: SHELL_LIMITS }, signal);
      await tell(root, `The user ran this themselves: ${command}\n\n<output>\n${answer.words}\n</output>`);
      return { ...answer, words: parts.redact(answer.words) };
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

function refuseIfEnded({ address, engagement, engagedBelow }: Member): void {
  if (!engagement && engagedBelow === 0) throw alreadyEnded(address);
}

export function alreadyEnded(agent: Address): MycoError {
  return new MycoError('UsageInvalid', `${agent} has already ended.`, { hint: '`myco tree` shows how.' });
}
