/* Reads the name of a model as a person types it. */
import { distance } from 'fastest-levenshtein';
import { knownModels, modelOfFamily, traitsOf } from './catalogue.ts';

/** How many letters may differ from a known name, for it to be suggested. */
const MOST_TYPOS = 3;

/**
 * The `PROVIDER/ID` that an id or a word of one, such as `opus`, stands for. `usable` has the newest of each family first,
 * and the provider of `current` is preferred. Any other name is returned as it is.
 */
export function modelMeantBy(typed: string, usable: string[], current = ''): string {
  if (typed.includes('/')) return typed;
  const word = typed.toLowerCase();
  const ofFamily = modelOfFamily(word, current);
  if (ofFamily?.includes('/')) return ofFamily;
  const providerOf = (name: string): string => name.slice(0, name.indexOf('/') + 1);
  const idOf = (name: string): string => name.slice(name.indexOf('/') + 1).toLowerCase();
  const candidates = [...usable.filter((name) => providerOf(name) === providerOf(current)), ...usable];
  const hasWord = (name: string): boolean => `-${idOf(name)}-`.includes(`-${word}-`);
  return candidates.find((name) => idOf(name) === word) ?? candidates.find(hasWord) ?? typed;
}

/** A warning if the name may be a mistake: myco knows the models of its provider, and neither it nor the config knows this one. */
export function doubtAboutModel(name: string, configured: string[]): string | undefined {
  const [provider = ''] = name.split('/');
  const known = knownModels(provider);
  if (known.length === 0 || configured.includes(name) || traitsOf(name).pricing) return undefined;
  const [nearest = ''] = known.toSorted((a, b) => distance(a, name) - distance(b, name));
  const advice = distance(nearest, name) <= MOST_TYPOS ? `Did you mean ${nearest}?` : 'Its provider may refuse it.';
  return `myco does not know the model ${name}. ${advice}`;
}
