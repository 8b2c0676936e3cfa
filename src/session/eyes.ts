import type { Eyes } from '../supervisor/host-tools.ts';
import { browse } from './browsing.ts';
import { defaultSearchRoots } from './default-search-roots.ts';
import type { Preflight } from './preflight.ts';
import type { Searches } from './searches.ts';

/** Searching, which loads when it is first used, and browsing. */
export function eyesOf(preflight: Preflight): Eyes & { close(): Promise<void> } {
  const { config, locations } = preflight;
  let searches: Promise<Searches> | undefined;
  const load = async (): Promise<Searches> =>
    new (await import('./searches.ts')).Searches({
      config,
      locations,
      knowledge: () => defaultSearchRoots(locations, config),
      say: (level, message) => preflight.say(level, message),
    });
  return {
    search: async (environment, request, signal) => (await (searches ??= load())).answer(environment, request, signal),
    browse: async (environment, request, signal) => browse(environment, request, config.settings, signal),
    close: async () => (await searches)?.close(),
  };
}
