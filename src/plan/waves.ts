/* Predicts for `--dry-run` which tasks can run together, the critical path, and the files that force tasks to wait. */
import { getOrCreate, groupBy } from '../core/maps.ts';
import { filesOverlap } from './file-claims.ts';
import { propagate, topologicalSort, type GraphNode } from './graph.ts';

/** Limits how many patterns the forecast compares in each folder. A real run compares them all. */
const MAX_PATTERNS_PER_FOLDER = 50;

export interface Forecast {
  /** Task ids by wave. The first wave can start at once, and each later wave when the earlier ones have ended. */
  waves: string[][];
  /** Task ids on the longest chain of dependencies. */
  criticalPath: string[];
  /** Tasks that do not depend on each other but must take turns, with the file that they share. */
  sharedFiles: { file: string; tasks: string[] }[];
}

interface TaskWithFiles extends GraphNode {
  files: string[];
}

interface Chain {
  id: string;
  length: number;
  previous: Chain | undefined;
}

/** Predicts a run, assuming that all tasks take equally long and that slots are unlimited. */
export function forecastWaves(tasks: TaskWithFiles[]): Forecast {
  const extend = ({ id }: GraphNode, to?: Chain): Chain => ({ id, previous: to, length: 1 + (to?.length ?? 0) });
  const chains = propagate(tasks, longestOf, extend);
  const waves: string[][] = [];
  for (const { id } of tasks) (waves[(chains.get(id)?.length ?? 1) - 1] ??= []).push(id);
  const criticalPath: string[] = [];
  for (let link = longestOf([...chains.values()]); link; link = link.previous) criticalPath.push(link.id);
  return { waves, criticalPath: criticalPath.reverse(), sharedFiles: sharedFiles(tasks) };
}

function longestOf(chains: Chain[]): Chain | undefined {
  return chains.length > 0 ? chains.reduce((best, next) => (best.length >= next.length ? best : next)) : undefined;
}

function sharedFiles(tasks: TaskWithFiles[]): Forecast['sharedFiles'] {
  // Sets of tasks are bit sets, so that thousands can be compared with each other.
  const bits = new Map(tasks.map(({ id }, index) => [id, 1n << BigInt(index)]));
  const bitOf = ({ id }: GraphNode): bigint => bits.get(id) ?? 0n;
  const union = (sets: bigint[]): bigint => sets.reduce((all, next) => all | next, 0n);
  const upTo = propagate(tasks, union, (task, before) => before | bitOf(task));
  const ranks = new Map(topologicalSort(tasks).map((task, rank) => [task, rank]));

  const reported = new Set<bigint>();
  return [...usersOfFiles(tasks)].flatMap(([file, users]) => {
    let earlier = 0n;
    let clashing = 0n;
    for (const task of [...users].sort((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0))) {
      const unordered = earlier & ~(upTo.get(task.id) ?? 0n);
      if (unordered) clashing |= unordered | bitOf(task);
      earlier |= bitOf(task);
    }
    if (!clashing || reported.has(clashing)) return [];
    reported.add(clashing);
    return [{ file, tasks: [...users].filter((task) => clashing & bitOf(task)).map(({ id }) => id) }];
  });
}

/** For each path, the tasks that name it, or a folder or glob that may hold it. */
function usersOfFiles(tasks: TaskWithFiles[]): Map<string, Set<TaskWithFiles>> {
  const named = new Map<string, { file: string; users: TaskWithFiles[] }>();
  for (const task of tasks) {
    for (const file of task.files) getOrCreate(named, file.toLowerCase(), () => ({ file, users: [] })).users.push(task);
  }
  // Index patterns by the folder before their first wildcard: a pattern can match only paths under that folder.
  const folderOf = (pattern: string): string => pattern.replace(/[^/]*[*?[{].*$|^\.$/, '').replace(/\/$/, '');
  const patternsIn = groupBy(named.values(), ({ file }) => folderOf(file.toLowerCase()));
  return new Map(
    [...named].map(([key, { file, users }]) => {
      const folders = ['', ...key.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'))];
      const around = folders.flatMap((folder) => patternsIn.get(folder)?.slice(0, MAX_PATTERNS_PER_FOLDER) ?? []);
      const overlapping = around.filter((other) => other.file !== file && filesOverlap([file], [other.file]));
      return [file, new Set([...users, ...overlapping.flatMap((other) => other.users)])];
    }),
  );
}
