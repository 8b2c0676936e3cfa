import { filesOverlap } from './file-claims.ts';
import { inOrder, propagate, type GraphNode } from './graph.ts';

/** Bounds the pairs that are compared. Only this forecast stops there; a run compares them all. */
const MOST_PATTERNS_IN_A_FOLDER = 50;

export interface Forecast {
  /** The first can start at once, and each of the others when those before it have ended. */
  waves: string[][];
  /** The longest chain, counted in tasks. */
  criticalPath: string[];
  /** Tasks that the graph would let run at once, and a file that makes them take turns. */
  sharedFiles: { file: string; tasks: string[] }[];
}

interface Planned extends GraphNode {
  files: string[];
}

interface Chain {
  id: string;
  length: number;
  previous: Chain | undefined;
}

/** How a run of these tasks would go, if each took as long as any other and there were workers for all. */
export function forecast(tasks: Planned[]): Forecast {
  const chains = propagate(tasks, longestOf, ({ id }, previous): Chain => ({
    id,
    previous,
    length: 1 + (previous?.length ?? 0),
  }));
  const waves: string[][] = [];
  for (const { id } of tasks) (waves[(chains.get(id)?.length ?? 1) - 1] ??= []).push(id);
  const criticalPath: string[] = [];
  for (let link = longestOf([...chains.values()]); link; link = link.previous) criticalPath.push(link.id);
  return { waves, criticalPath: criticalPath.reverse(), sharedFiles: sharedFiles(tasks) };
}

function longestOf(chains: Chain[]): Chain | undefined {
  return chains.reduce<Chain | undefined>(
    (best, next) => (best && best.length >= next.length ? best : next),
    undefined,
  );
}

function sharedFiles(tasks: Planned[]): Forecast['sharedFiles'] {
  // Sets of tasks are bit sets, so that thousands can be compared with each other.
  const bits = new Map(tasks.map(({ id }, index) => [id, 1n << BigInt(index)]));
  const bitOf = ({ id }: GraphNode): bigint => bits.get(id) ?? 0n;
  const union = (sets: bigint[]): bigint => sets.reduce((all, next) => all | next, 0n);
  const upTo = propagate(tasks, union, (task, before) => before | bitOf(task));
  const ranks = new Map(inOrder(tasks).map((task, rank) => [task, rank]));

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
function usersOfFiles(tasks: Planned[]): Map<string, Set<Planned>> {
  const named = new Map<string, { file: string; users: Planned[] }>();
  for (const task of tasks) {
    for (const file of task.files) {
      const entry = named.get(file.toLowerCase()) ?? { file, users: [] };
      entry.users.push(task);
      named.set(file.toLowerCase(), entry);
    }
  }
  // Only a pattern whose literal folder is among a path's own can hold it.
  const patternsIn = new Map<string, { file: string; users: Planned[] }[]>();
  for (const [key, entry] of named) {
    const folder = key.replace(/[^/]*[*?[{].*$|^\.$/, '').replace(/\/$/, '');
    const patterns = patternsIn.get(folder) ?? [];
    if (patterns.length < MOST_PATTERNS_IN_A_FOLDER) patterns.push(entry);
    patternsIn.set(folder, patterns);
  }
  return new Map(
    [...named].map(([key, { file, users }]) => {
      const parts = key.split('/');
      const around = ['', ...parts.map((_, index) => parts.slice(0, index + 1).join('/'))].flatMap(
        (folder) => patternsIn.get(folder) ?? [],
      );
      return [
        file,
        new Set([
          ...users,
          ...around.flatMap((other) => (other.file !== file && filesOverlap([file], [other.file]) ? other.users : [])),
        ]),
      ];
    }),
  );
}
