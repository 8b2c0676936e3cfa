/* Finds and reads instruction files, such as AGENTS.md. */
import { createHash } from 'node:crypto';
import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { repositoryAround } from '../../config/repository.ts';
import { orElse, type Warn } from '../../core/errors.ts';
import { fromHome, isUnder } from '../../core/paths.ts';
import { decodeLines } from '../../core/encoding.ts';
import { holdsSecrets, catchUnreadable, readProjectFile } from '../../core/project-file.ts';
import type { FoundInstructions, InstructionFile, InstructionQuery } from '../protocol.ts';

/** The names of instruction files. Only the first that a folder has is used. */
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

/** How much of an instruction file, such as AGENTS.md, is read. It is more than an agent is ever shown. */
const LARGEST_BYTES = 64 * 1024;
const IMPORT = /^@(\S+)[ \t]*$/gm;
const DEEPEST_IMPORT = 3;
const MOST_IMPORTS = 100;
const MOST_REMEMBERED = 10_000;
/** A folder that changed this recently may change again without a new timestamp, so it is not cached. */
const COARSEST_CLOCK_MS = 1000;

const searched = new Map<string, { changedAt: number; paths: string[] }>();

/** The instruction files of every folder from the repository's root down to `folder`, to each of `paths`, and to each of `known`. */
export function findInstructions({ folder, paths, known }: InstructionQuery): FoundInstructions {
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
  const warnings: string[] = [];
  const warn: Warn = (message) => void warnings.push(message);
  return { instructions: [...folders].flatMap((each) => readInstructionFile(each, root, warn) ?? []), warnings };
}

/** One folder's instruction file. Links and imports are not followed out of `root`: their author may have no right to read there. */
export function readInstructionFile(folder: string, root: string, warn: Warn): InstructionFile | undefined {
  for (const path of candidatesIn(folder)) {
    const text = readWithImports(path, root, warn);
    if (!text?.trim()) continue;
    const stamp = createHash('sha256').update(text).digest('hex').slice(0, 16);
    return { scope: relative(root, folder), file: relative(root, path), text: text.trim(), stamp };
  }
  return undefined;
}

/** The instruction files that a folder may have. Cached until the folder changes, since this runs before every turn of every agent. */
function candidatesIn(folder: string): string[] {
  const changedAt = orElse(undefined, () => statSync(folder, { throwIfNoEntry: false })?.ctimeMs);
  if (changedAt === undefined) return [];
  const known = searched.get(folder);
  if (known?.changedAt === changedAt) return known.paths;
  const names = NAMES.filter((name) => existsSync(join(folder, name.replace(/\/.*/, ''))));
  const paths = names.map((name) => join(folder, name));
  if (searched.size === MOST_REMEMBERED) searched.clear();
  if (Date.now() - changedAt > COARSEST_CLOCK_MS) searched.set(folder, { changedAt, paths });
  return paths;
}

/** A file's text, with each `@PATH` line replaced by the file that it imports. */
function readWithImports(file: string, root: string, warn: Warn): string | undefined {
  let imports = 0;
  const expanded = (path: string, depth: number): string | undefined => {
    const skip: Warn = (reason) => warn(`${path} is not read as instructions: ${reason}.`);
    const bytes = catchUnreadable(() => readProjectFile(path, { root, maxBytes: LARGEST_BYTES, cut: true }), skip);
    const text = bytes && decodeLines(bytes).join('\n');
    let room = LARGEST_BYTES;
    return text?.replace(IMPORT, (line, name: string) => {
      if (depth === DEEPEST_IMPORT || room <= 0) return line;
      if (++imports === MOST_IMPORTS + 1) warn(`Only the first ${MOST_IMPORTS} imports of ${file} are followed.`);
      if (imports > MOST_IMPORTS) return line;
      if (holdsSecrets(name)) {
        warn(`${file} imports ${name}, which may hold secrets, and so is not read.`);
        return line;
      }
      const folder = dirname(orElse(path, () => realpathSync(path)));
      const imported = expanded(resolve(folder, fromHome(name, homedir())), depth + 1);
      room -= imported?.length ?? 0;
      return imported ?? line;
    });
  };
  return expanded(file, 0);
}
