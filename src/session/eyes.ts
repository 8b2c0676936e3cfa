import type { Eyes } from '../supervisor/hands.ts';
import { browse } from './browsing.ts';
import { knowledgeOf } from './knowledge.ts';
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
      knowledge: () => knowledgeOf(locations, config),
      say: (level, message) => preflight.say(level, message),
    });
  return {
    search: async (stand, request, signal) => (await (searches ??= load())).answer(stand, request, signal),
    browse: async (stand, request, signal) => browse(stand, request, config.settings, signal),
    close: async () => (await searches)?.close(),
  };
}
