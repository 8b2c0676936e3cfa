import { createHash } from 'node:crypto';
import { closeSync, existsSync, openSync, readSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { repositoryAround } from '../../config/locations.ts';
import { orElse } from '../../core/errors.ts';
import { fromHome, isUnder } from '../../core/paths.ts';
import { decodeLines } from '../../core/encoding.ts';
import type { Instruction, InstructionQuery } from '../protocol.ts';

/** A folder's instructions are the first of these that it has. */
const NAMES = [
  'AGENTS.override.md',
  'AGENTS.md',
  'CLAUDE.md',
  '.claude/CLAUDE.md',
  'AGENT.md',
  'GEMINI.md',
  '.cursorrules',
  '.windsurfrules',
  '.github/copilot-instructions.md',
];

/** More than an agent is ever shown. */
const LARGEST_BYTES = 64 * 1024;
const IMPORT = /^@(\S+)[ \t]*$/gm;
const DEEPEST_IMPORT = 3;
const MOST_REMEMBERED = 10_000;
/** A folder that has only just changed may change again with no change to its time. */
const COARSEST_CLOCK_MS = 1000;

const searched = new Map<string, { changedAt: number; paths: string[] }>();

/** Those of each folder from the repository's root down to `folder`, to each of `paths`, and to each that is `known`. */
export function instructionsFor({ folder, paths, known }: InstructionQuery): Instruction[] {
  const root = repositoryAround(folder) ?? folder;
  const folders = new Set<string>();
  const descend = (path: string): void => {
    if (folders.has(path) || !isUnder(path, root)) return;
    if (path !== root) descend(dirname(path));
    folders.add(path);
  };
  descend(folder);
  for (const scope of known) descend(join(root, scope));
  for (const path of paths) descend(resolve(folder, path));
  return [...folders].flatMap((each) => instructionIn(each, root) ?? []);
}

/** Links and imports are not followed out of `root`: whoever wrote them may not be allowed to read there. */
export function instructionIn(folder: string, root: string): Instruction | undefined {
  for (const path of candidatesIn(folder)) {
    const text = textOf(path, root, 0);
    if (!text?.trim()) continue;
    const stamp = createHash('sha256').update(text).digest('hex').slice(0, 16);
    return { scope: relative(root, folder), file: relative(root, path), text: text.trim(), stamp };
  }
  return undefined;
}

/** This is asked before every turn of every agent, so a folder that has not changed is not searched again. */
function candidatesIn(folder: string): string[] {
  const changedAt = orElse(undefined, () => statSync(folder, { throwIfNoEntry: false })?.ctimeMs);
  if (changedAt === undefined) return [];
  const known = searched.get(folder);
  if (known?.changedAt === changedAt) return known.paths;
  const paths = NAMES.filter((name) => existsSync(join(folder, name.replace(/\/.*/, '')))).map((name) =>
    join(folder, name),
  );
  if (searched.size === MOST_REMEMBERED) searched.clear();
  if (Date.now() - changedAt > COARSEST_CLOCK_MS) searched.set(folder, { changedAt, paths });
  return paths;
}

function textOf(path: string, root: string, depth: number): string | undefined {
  if (!existsSync(path)) return undefined;
  let room = LARGEST_BYTES;
  return orElse(undefined, () => {
    const real = realpathSync(path);
    if (!isUnder(real, realpathSync(root)) || !statSync(real).isFile()) return undefined;
    return startOf(real).replace(IMPORT, (line, name: string) => {
      const imported =
        depth < DEEPEST_IMPORT && room > 0
          ? textOf(resolve(dirname(real), fromHome(name, homedir())), root, depth + 1)
          : undefined;
      room -= imported?.length ?? 0;
      return imported ?? line;
    });
  });
}

function startOf(file: string): string {
  const [bytes, descriptor] = [Buffer.allocUnsafe(LARGEST_BYTES), openSync(file, 'r')];
  try {
    return decodeLines(bytes.subarray(0, readSync(descriptor, bytes))).join('\n');
  } finally {
    closeSync(descriptor);
  }
}
