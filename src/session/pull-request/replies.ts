/* Gives the comments that became a task their one reply. */
import { childOf, ROOT } from '../../core/address.ts';
import { paragraphs } from '../../core/text.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { PullRequestSpec } from '../../rollout/pull-request-records.ts';
import type { RecordOf } from '../../rollout/records.ts';
import type { SessionState } from '../../rollout/state.ts';
import type { Session } from '../session.ts';
import { markerOf, replyMarker } from './marker.ts';
import { publiciser } from './public-text.ts';
import { remotesInSession } from './remotes.ts';

const LONGEST_REPLY = 4000;

/** Sends the replies that are due. A kill may have come after one arrived, so each is first looked for on the forge. */
export async function sendReplies(spec: PullRequestSpec, session: Session, signal: AbortSignal): Promise<void> {
  const { id, rollout, preflight } = session;
  const { state } = rollout;
  const due = repliesDue(state);
  const number = state.pullRequest.link?.number;
  const forge = due.length > 0 && remotesInSession(spec, session).forge;
  if (!forge || !number) return;
  const [login, threads] = await Promise.all([forge.checkAccess(signal), forge.openThreads(number, signal)]);
  const own = threads.flatMap(({ comments }) => comments).filter(({ author }) => author === login);
  const arrived = new Set(own.map(({ text }) => markerOf(text)));
  const publicise = publiciser(state, preflight.locations, preflight.config.secrets);
  for (const { task, threadId, verdict, detail } of due) {
    const marker = replyMarker(id, task);
    // A thread that someone has resolved meanwhile needs no reply.
    const thread = threads.find((each) => each.id === threadId);
    if (thread && !arrived.has(marker)) {
      await rollout.append({ type: 'pr.replying', task });
      // A reply to a comment on the pull request as a whole is in no thread, so it links to the comment that it answers.
      const asked = !thread.place && thread.comments[0]?.url;
      const text = paragraphs(asked && `In reply to ${asked}`, verdict, publicise(detail, LONGEST_REPLY), marker);
      await forge.reply(number, thread, text, signal);
    }
    await rollout.append({ type: 'pr.replied', task });
  }
}

interface Reply {
  verdict: string;
  /** The explanation that follows the verdict, in a model's words. */
  detail: string;
}

/** The replies that have yet to be sent. None is due until the round is over, and its work either has been pushed or will not be. */
function repliesDue(state: SessionState): (Reply & { task: string; threadId: string })[] {
  const { ending, changed } = state.plans.get(ROOT) ?? {};
  if (!ending || !changed || ending.status === 'cancelled' || ending.error?.code === 'LandingBlocked') return [];
  return [...changed.values()].flatMap(({ id, feedback }) => {
    const task = childOf(ROOT, id);
    if (feedback?.kind !== 'thread' || state.pullRequest.replies.get(task) === 'sent') return [];
    return { task, threadId: feedback.id, ...replyOf(state.task(task), ending) };
  });
}

function replyOf({ status, question, ending }: Readonly<TaskFacts>, round: RecordOf<'plan.ended'>): Reply {
  const { summary = '', commit, empty, error = round.error } = ending ?? {};
  if (status !== 'done' && question) return { verdict: 'myco needs an answer first.', detail: question };
  if (status !== 'done') return { verdict: 'myco could not do this.', detail: error?.message ?? '' };
  if (empty || !commit) return { verdict: 'myco found no change to make.', detail: summary };
  if (!round.landed) return { verdict: 'myco made a change, but did not push it.', detail: error?.message ?? '' };
  return { verdict: `myco did this in ${commit}.`, detail: summary };
}
