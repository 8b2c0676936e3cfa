import { rootRole } from '../context/roles.ts';
import { ROOT } from '../core/address.ts';
import { text } from '../core/messages.ts';
import { checkOptions, type PromptOptions } from './options.ts';
import { Session, type Run } from './session.ts';
import { Setting } from './setting.ts';

/** Gives the root agent one prompt, to work on in the user's own folder. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  checkOptions(options);
  const setting = new Setting(options);
  const model = await setting.model();
  const place = { folder: setting.locations.cwd };

  return Session.start(setting, options, async ({ supervisor, mailboxes, host }) => async (signal) => {
    supervisor.register(ROOT, rootRole(place.folder), model);
    await mailboxes.send({ to: ROOT, from: 'user', content: text(options.prompt) });
    host.warm();
    const outcome = await supervisor.run(ROOT, { model, place, priority: Infinity }, signal);
    return outcome.status === 'done'
      ? { status: 'done', text: outcome.summary, landed: false }
      : { status: outcome.status, text: '', landed: false, error: outcome.error };
  });
}
