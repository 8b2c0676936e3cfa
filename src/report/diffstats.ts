import type { Address } from '../core/address.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { PlannedTask } from './planned-tasks.ts';
import type { Git } from '../git/git.ts';

export interface Diffstat {
  files: number;
  insertions: number;
  deletions: number;
}

/** Flags that give the same figures under any git config, and run no diff program of the user's. */
const NUMSTAT = ['--numstat', '--find-renames', '--no-ext-diff', '--no-textconv', '--no-color'];

/** What each task changed. A task is left out if that is not known. */
export async function readDiffstats(
  git: Git,
  tasks: TaskFacts[],
  planned: Map<Address, PlannedTask>,
): Promise<Map<Address, Diffstat>> {
  const commits = tasks.flatMap(({ mergedAs }) => mergedAs ?? []);
  const byCommit = await readCommitDiffstats(git, commits);
  const diffstatOf = async (task: TaskFacts): Promise<Diffstat | undefined> => {
    if (task.ending?.empty) return sumOf('');
    if (task.mergedAs) return byCommit.get(task.mergedAs);
    return readUnmergedDiffstat(git, task, planned.get(task.address)?.plan.tip);
  };
  const diffstats = new Map<Address, Diffstat>();
  for (const task of tasks) {
    const diffstat = await diffstatOf(task);
    if (diffstat) diffstats.set(task.address, diffstat);
  }
  return diffstats;
}

/** Compares each commit with its first parent, all in one git command. */
async function readCommitDiffstats(git: Git, commits: string[]): Promise<Map<string, Diffstat>> {
  if (commits.length === 0) return new Map();
  const how = ['--no-walk', '--no-show-signature', '--diff-merges=first-parent', '--format=%x00%H %P', ...NUMSTAT];
  const log = await git.attempt(['log', ...how, '--ignore-missing', '--stdin'], { stdin: commits.join('\n') });
  return new Map(
    (log.ok ? log.stdout : '').split('\0').flatMap((entry) => {
      // At the edge of a shallow clone a commit has no parent, and would seem to add every file.
      const [, commit] = /^(\w+) \w/.exec(entry) ?? [];
      return commit ? [[commit, sumOf(entry)] as const] : [];
    }),
  );
}

/** What an unmerged task changed. Measured from its merge base with `tip`, since after a conflict its branch holds other tasks' work too. */
async function readUnmergedDiffstat(
  git: Git,
  { started, savedCommit }: TaskFacts,
  tip: string | null | undefined,
): Promise<Diffstat | undefined> {
  if (!started || !savedCommit) return undefined;
  const diff = (range: string): Promise<string | undefined> =>
    git.query(['diff', ...NUMSTAT, '--end-of-options', range, '--']);
  const numstat =
    (await diff(`${tip ?? started.base}...${savedCommit}`)) ?? (await diff(`${started.base}..${savedCommit}`));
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
