import { rootRole, type Role } from '../context/roles.ts';
import { ROOT, USER } from '../core/address.ts';
import { text, type Content } from '../core/messages.ts';
import { LOCAL } from '../hosts/host.ts';
import type { Model } from '../models/model.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import { invokedBy } from '../tool-runtime/extensions.ts';
import type { WorkFolder } from '../tools/tool.ts';
import { refusingDeniedReads } from '../tools/denied-reads.ts';
import { checkOptions, type PromptOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import { prepareMessage } from './prepare-message.ts';
import type { Run } from './run.ts';
import type { Session, Work } from './session.ts';
import { startSession } from './start.ts';

/** Gives the root agent one prompt, to work on in the user's own folder until no agent has work left. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  checkOptions(options);
  const preflight = new Preflight(options);
  await preflight.conversationModel();
  const attachments = await loadAttachments(options, preflight);
  return startSession(preflight, options, { title: options.prompt }, (session) =>
    preparePrompt(session, options.prompt, attachments),
  );
}

export async function loadAttachments(
  { attach = [] }: Pick<PromptOptions, 'attach'>,
  { locations, config }: Preflight,
): Promise<Content> {
  if (attach.length === 0) return [];
  const context = { ...locations, env: config.toolEnv, checkReadable: refusingDeniedReads(config, locations) };
  return (await import('../context/attachments.ts')).readAttachments(attach, context);
}

/** Prepares the work of a session that answers a prompt. With no prompt, the root continues its current assignment. */
export async function preparePrompt(
  session: Session,
  prompt: string | undefined,
  attachments: Content = [],
): Promise<Work> {
  const { supervisor, rollout } = session;
  const setup = await resolveRootSetup(session);
  const invoked = await invokedBy(prompt ?? '', session.extensions, session.stopped);
  return async () => {
    await startRoot(session, setup, prompt, async (root, words) => [
      ...(await prepareMessage(words, invoked, root, session, session.stopped)),
      ...attachments,
    ]);
    await supervisor.finish();
    const { outcome } = rollout.state.agent(ROOT);
    return outcome?.status === 'done'
      ? { status: 'done', text: outcome.summary, landed: false, resumable: false }
      : { status: outcome?.status ?? 'failed', text: '', landed: false, resumable: false, error: outcome?.error };
  };
}

interface RootSetup {
  role: Role;
  model: Model;
  place: WorkFolder;
}

export async function resolveRootSetup({ preflight }: Session): Promise<RootSetup> {
  const folder = preflight.locations.cwd;
  const otherHosts = preflight.hosts.names.filter((name) => name !== LOCAL);
  return { role: rootRole(folder, otherHosts), model: await preflight.conversationModel(), place: { folder } };
}

/** Starts the root agent, in a new or resumed session. Resolves once the prompt, if there is one, is on disk. */
export async function startRoot(
  { supervisor, restorer, rollout }: Session,
  { role, model, place }: RootSetup,
  prompt: string | undefined,
  attach?: (root: LiveAgent, prompt: string) => Promise<Content>,
): Promise<LiveAgent> {
  const root = supervisor.register({ address: ROOT, role, model, priority: Infinity });
  const { isAssigned, outcome } = rollout.state.agent(ROOT);
  supervisor.update(root, { workFolder: place });
  const kind = isAssigned && !outcome ? 'message' : 'assignment';
  const attachments = prompt && attach ? await attach(root, prompt) : [];
  const delivered =
    prompt && supervisor.deliver({ to: ROOT, from: USER, kind, content: [...text(prompt), ...attachments] });
  restorer.resume(root);
  await delivered;
  return root;
}
