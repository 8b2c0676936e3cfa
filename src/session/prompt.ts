import { rootRole } from '../context/roles.ts';
import { ROOT, USER } from '../core/address.ts';
import { text } from '../core/messages.ts';
import { checkOptions, type PromptOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import { startSession, type Run } from './session.ts';

/** Gives the root agent one prompt, to work on in the user's own folder until the whole tree is at rest. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  checkOptions(options);
  const preflight = new Preflight(options);
  const model = await preflight.model();
  const folder = preflight.locations.cwd;

  return startSession(
    preflight,
    { ...options, title: options.prompt },
    async ({ supervisor, rollout, host }) =>
      async () => {
        supervisor.enlist({ address: ROOT, role: rootRole(folder), model, priority: Infinity }).place = { folder };
        await supervisor.deliver({ to: ROOT, from: USER, kind: 'assignment', content: text(options.prompt) });
        host.warm();
        await supervisor.finish();
        const { outcome } = rollout.state.agent(ROOT);
        return outcome?.status === 'done'
          ? { status: 'done', text: outcome.summary, landed: false }
          : { status: outcome?.status ?? 'failed', text: '', landed: false, error: outcome?.error };
      },
  );
}
