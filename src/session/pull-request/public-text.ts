import type { Locations } from '../../config/locations.ts';
import { startOf } from '../../core/cuts.ts';
import { redactor } from '../../core/secrets.ts';
import { inertMarkdown } from '../../forge/inert-text.ts';
import type { SessionState } from '../../rollout/state.ts';

/** Makes a text fit for colleagues to read on a forge, and cuts it at `longest` characters. */
export type Publicise = (text: string, longest: number) => string;

/** Takes out secrets and this machine's paths, and whatever a forge would act on. */
export function publiciser(
  { tasks }: SessionState,
  { project, home, userHome }: Pick<Locations, 'project' | 'home' | 'userHome'>,
  secrets: string[],
): Publicise {
  const redact = redactor(secrets);
  const checkouts = new Set([project, ...[...tasks.values()].flatMap(({ started }) => started?.folder ?? [])]);
  const places: [string, string][] = [
    ...[...checkouts].flatMap((folder): [string, string][] => [
      [`${folder}/`, ''],
      [folder, '.'],
    ]),
    [home, '$MYCO_HOME'],
    [`${userHome}/`, '~/'],
  ];
  const longestFirst = places.filter(([path]) => path.length > 2).sort(([a], [b]) => b.length - a.length);
  return (text, longest) => {
    const plain = longestFirst.reduce((rest, [path, name]) => rest.replaceAll(path, () => name), redact(text));
    return inertMarkdown(plain.length > longest ? `${startOf(plain, longest)}…` : plain);
  };
}
