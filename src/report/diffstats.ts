import type { Address } from '../core/address.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { Charge } from './charges.ts';
import type { ReadOnlyGit } from '../git/read-only-git.ts';

export interface Diffstat {
  files: number;
  insertions: number;
  deletions: number;
}

/** The same figures whatever the user's git is set to show, and no program of theirs is run. */
const NUMSTAT = ['--numstat', '--find-renames', '--no-ext-diff', '--no-textconv', '--no-color'];

/** What each task changed. A task is left out if that is not known. */
export async function diffstatsOf(
  git: ReadOnlyGit,
  tasks: TaskFacts[],
  charges: Map<Address, Charge>,
): Promise<Map<Address, Diffstat>> {
  const ofMarks = await diffstatsOfCommits(
    git,
    tasks.flatMap(({ mergedAs }) => mergedAs ?? []),
  );
  const diffstats = new Map<Address, Diffstat>();
  for (const task of tasks) {
    const { address, mergedAs, ending } = task;
    const tip = charges.get(address)?.plan.tip;
    const diffstat = ending?.empty ? sumOf('') : mergedAs ? ofMarks.get(mergedAs) : await ofKeptWork(git, task, tip);
    if (diffstat) diffstats.set(address, diffstat);
  }
  return diffstats;
}

/** Each against its first parent, in one call however many there are. */
async function diffstatsOfCommits(git: ReadOnlyGit, commits: string[]): Promise<Map<string, Diffstat>> {
  if (commits.length === 0) return new Map();
  const how = ['--no-walk', '--no-show-signature', '--diff-merges=first-parent', '--format=%x00%H %P', ...NUMSTAT];
  const log = await git.query(['log', ...how, '--ignore-missing', '--stdin'], commits.join('\n'));
  return new Map(
    (log ?? '').split('\0').flatMap((entry) => {
      // At the edge of a shallow clone a commit has no parent, and would seem to add every file.
      const [, commit] = /^(\w+) \w/.exec(entry) ?? [];
      return commit ? [[commit, sumOf(entry)] as const] : [];
    }),
  );
}

/** After a conflict a branch also holds the work of others, so its base is where it last met the integration branch. */
async function ofKeptWork(
  git: ReadOnlyGit,
  { started, saved }: TaskFacts,
  tip: string | null | undefined,
): Promise<Diffstat | undefined> {
  if (!started || !saved) return undefined;
  const diff = (range: string): Promise<string | undefined> =>
    git.query(['diff', ...NUMSTAT, '--end-of-options', range, '--']);
  const numstat = (await diff(`${tip ?? started.base}...${saved}`)) ?? (await diff(`${started.base}..${saved}`));
  return numstat === undefined ? undefined : sumOf(numstat);
}

function sumOf(numstat: string): Diffstat {
  const total = { files: 0, insertions: 0, deletions: 0 };
  // A binary file has dashes in place of counts.
  for (const [, added = 0, removed = 0] of numstat.matchAll(/^(?:(\d+)\t(\d+)|-\t-)\t/gm)) {
    total.files++;
    total.insertions += Number(added);
    total.deletions += Number(removed);
  }
  return total;
}
