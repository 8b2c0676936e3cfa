import { rootRole, type Role } from '../context/roles.ts';
import { ROOT, USER } from '../core/address.ts';
import { text } from '../core/messages.ts';
import { LOCAL } from '../hosts/machine.ts';
import type { Model } from '../models/model.ts';
import type { Member } from '../supervisor/roster.ts';
import { checkOptions, type PromptOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import type { Run, Session, Work } from './session.ts';
import { startSession } from './start.ts';

/** Gives the root agent one prompt, to work on in the user's own folder until the whole tree is at rest. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  checkOptions(options);
  const preflight = new Preflight(options);
  await preflight.model();
  return startSession(preflight, options, { title: options.prompt }, (session) =>
    preparePrompt(session, options.prompt),
  );
}

/** With no prompt, the root goes on with the one that it has. */
export async function preparePrompt(session: Session, prompt: string | undefined): Promise<Work> {
  const { preflight, supervisor, rollout } = session;
  const model = await preflight.model();
  const folder = preflight.locations.cwd;
  const otherHosts = preflight.hosts.names.filter((name) => name !== LOCAL);
  return async () => {
    await addressRoot(session, { role: rootRole(folder, otherHosts), model, folder }, prompt);
    await supervisor.finish();
    const { outcome } = rollout.state.agent(ROOT);
    return outcome?.status === 'done'
      ? { status: 'done', text: outcome.summary, landed: false, resumable: false }
      : { status: outcome?.status ?? 'failed', text: '', landed: false, resumable: false, error: outcome?.error };
  };
}

/** Sets the root to work, new or revived. Resolves once the prompt, if there is one, is on disk. */
export async function addressRoot(
  { supervisor, revival, rollout, fleet }: Session,
  { role, model, folder }: { role: Role; model: Model; folder: string },
  prompt: string | undefined,
): Promise<Member> {
  const root = supervisor.enlist({ address: ROOT, role, model, priority: Infinity });
  const { isAssigned, outcome } = rollout.state.agent(ROOT);
  root.place = { folder };
  const kind = isAssigned && !outcome ? 'message' : 'assignment';
  const delivered = prompt && supervisor.deliver({ to: ROOT, from: USER, kind, content: text(prompt) });
  revival.rouse(root);
  await delivered;
  fleet.warm();
  return root;
}
