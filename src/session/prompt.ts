import { rootRole } from '../context/roles.ts';
import { ROOT } from '../core/address.ts';
import { text } from '../core/messages.ts';
import { checkOptions, type PromptOptions } from './options.ts';
import { Session, type Run } from './session.ts';
import { Preflight } from './preflight.ts';

/** Gives the root agent one prompt, to work on in the user's own folder. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  checkOptions(options);
  const preflight = new Preflight(options);
  const model = await preflight.model();
  const place = { folder: preflight.locations.cwd };

  return Session.start(preflight, options, async ({ supervisor, mailboxes, host }) => async (signal) => {
    supervisor.register(ROOT, rootRole(place.folder), model);
    await mailboxes.send({ to: ROOT, from: 'user', content: text(options.prompt) });
    host.warm();
    const outcome = await supervisor.run(ROOT, { model, place, priority: Infinity }, signal);
    return outcome.status === 'done'
      ? { status: 'done', text: outcome.summary, landed: false }
      : { status: outcome.status, text: '', landed: false, error: outcome.error };
  });
}
