import { lstatSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FreshClones } from './fresh-clone.ts';
import type { Git } from './git.ts';
import { mutationsOf } from './mutations.ts';
import { CannotReplay } from './options.ts';
import { TIP, type Change } from './upstream.ts';

const MOST_SOURCE_BYTES = 500_000;

interface Search {
  /** A checkout of upstream's last commit, to make each try in. */
  draft: Git;
  sources: RegExp;
  under: string | undefined;
  fresh: FreshClones;
  log: (line: string) => void;
}

/** A change on top of upstream's last commit, with which a fresh clone installs and fails the tests that it passes without. */
export async function findBrokenChange({ draft, sources, under, fresh, log }: Search): Promise<Change> {
  const sound = await fresh.test(draft, TIP);
  if (sound.outcome !== 'passes')
    throw new CannotReplay(`${sound.tail}\n\nWithout myco, a fresh clone of the last commit ${sound.outcome}.`);

  const tip = draft.text('rev-parse', 'HEAD');
  const pathOf = (file: string) => join(draft.folder, file);
  const files = draft.files(tip).filter((file) => {
    const stats = sources.test(file) && lstatSync(pathOf(file));
    return stats && stats.isFile() && stats.size <= MOST_SOURCE_BYTES;
  });
  // Latin-1 gives back every byte as it was.
  const texts = new Map(files.map((file) => [file, readFileSync(pathOf(file), 'latin1')]));
  for (const { file, text, description } of mutationsOf(texts, under)) {
    draft.text('reset', '--quiet', '--hard', tip);
    writeFileSync(pathOf(file), text, 'latin1');
    draft.text('commit', '--quiet', '--all', '--no-verify', '--no-gpg-sign', '--message=Break');
    const { outcome } = await fresh.test(draft, TIP, 3 * sound.ms + 30_000);
    log(`With ${description}\n  a fresh clone ${outcome}.`);
    if (outcome === 'fails') return { id: 'broken', title: 'chore: change one line', patch: draft.patch(tip, 'HEAD') };
  }
  throw new CannotReplay('No change was found that breaks the tests. Name a file that they use with --break.');
}
