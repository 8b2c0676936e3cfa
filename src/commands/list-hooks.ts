import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import type { SessionOptions } from '../session/options.ts';

export interface ListedHook {
  event: string;
  /** The tools, or other subjects, that it is limited to. Empty for all. */
  matcher: string;
  command: string;
  isTrusted: boolean;
}

/** The hooks of myco's config that apply in this folder, and all those of Claude Code's settings. */
export async function listHooks({ cwd = process.cwd(), env = process.env }: SessionOptions): Promise<ListedHook[]> {
  const { settings, setUp } = loadConfig(locate(cwd, env), env, {});
  const own = Object.entries(settings.hooks).flatMap(([event, hooks]) =>
    hooks.map((hook) => ({
      event,
      matcher: 'tools' in hook ? hook.tools.join('|') : '',
      command: hook.command,
      isTrusted: true,
    })),
  );
  const ofClaude = setUp.parts.flatMap(({ hooks }) =>
    hooks.map((hook) => ({ ...hook, isTrusted: setUp.hooks.includes(hook) })),
  );
  return [...own, ...ofClaude];
}
