/* Finds and reads instruction files, such as AGENTS.md. */
import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import { repositoryAround } from '../../config/repository.ts';
import { orElse, type Warn } from '../../core/errors.ts';
import { isWithinGlobLimits } from '../../core/globs.ts';
import { markdownFilesIn } from '../../core/markdown-files.ts';
import { isUnder } from '../../core/paths.ts';
import { ANYWHERE } from '../../core/project-file.ts';
import { globsOf, matcherOfGlobs, type RuleRoots } from '../../core/rule-globs.ts';
import type { FoundInstructions, InstructionFile, InstructionQuery } from '../protocol.ts';
import { readWithImports, type Reading } from './instruction-imports.ts';
import { ruleApplies } from './rule-paths.ts';

/** Codex's files. Only the first that a folder has is used. */
const OF_CODEX = ['AGENTS.override.md', 'AGENTS.md'];
const OF_CLAUDE = ['CLAUDE.md', '.claude/CLAUDE.md'];
/** The files of other programs. The first is used in a folder that has none of the above. */
const OF_OTHERS = ['AGENT.md', 'GEMINI.md', '.cursorrules', '.windsurfrules', '.github/copilot-instructions.md'];
const PERSONAL = 'CLAUDE.local.md';
const RULES = '.claude/rules';
const NAMES = [...OF_CODEX, ...OF_CLAUDE, ...OF_OTHERS, PERSONAL, RULES];

const MOST_REMEMBERED = 10_000;
/** A folder that changed this recently may change again without a new timestamp, so it is not cached. */
const COARSEST_CLOCK_MS = 1000;

const searched = new Map<string, { changedAt: number; names: string[] }>();

/** The instruction files of every folder from the repository's root down to `folder`, to each of `paths`, and to each of `known`. */
export function findInstructions({ folder, paths, known, denied }: InstructionQuery): FoundInstructions {
  const root = repositoryAround(folder) ?? folder;
  const touched = paths.map((path) => resolve(folder, path));
  const folders = new Set<string>();
  const descend = (path: string): void => {
    if (folders.has(path) || !isUnder(path, root)) return;
    if (path !== root) descend(dirname(path));
    folders.add(path);
  };
  for (const path of [folder, ...known.map((file) => join(root, file)), ...touched]) descend(path);
  const warnings: string[] = [];
  const ruleAgainst = denyingRuleOf(denied, { checkouts: [root], home: homedir() });
  const reading: Reading = { root, seen: new Set(), ruleAgainst, warn: (message) => void warnings.push(message) };
  const instructions = [...folders].flatMap((each) => {
    const own = readFolder(each, reading);
    if (!namesIn(each).includes(RULES)) return own;
    const below = touched.flatMap((path) => (isUnder(path, each) ? relative(each, path) : []));
    return [...own, ...readRules(join(each, RULES), reading, { paths: below, known })];
  });
  return { instructions, warnings, touched: touched.map((path) => relative(root, path)) };
}

/**
 * The user's own instruction files, by their absolute paths: myco's, Codex's and Claude Code's, and then each CLAUDE.md
 * above the project. `paths` are relative to the project.
 */
export function findUserInstructions(
  { home, codexHome, claudeHome, project, userHome }: Locations,
  { paths, known, denied }: Omit<InstructionQuery, 'folder'>,
  warn: Warn,
): InstructionFile[] {
  const ruleAgainst = denyingRuleOf(denied, { checkouts: [project], home: userHome });
  const reading: Reading = { root: ANYWHERE, seen: new Set(), ruleAgainst, warn };
  const readAbove = (folder: string): InstructionFile[] => {
    if (dirname(folder) === folder) return [];
    // Read only files that the user owns: a folder above the project may be shared, as /tmp is, or be a stranger's repository.
    const own = namesIn(folder)
      .filter((name) => [...OF_CLAUDE, PERSONAL].includes(name) && isOwn(join(folder, name)))
      .flatMap((name) => readFile(join(folder, name), { ...reading, root: folder }) ?? [])
      .map((found) => ({ ...found, file: relative(ANYWHERE, join(folder, found.file)) }));
    return [...readAbove(dirname(folder)), ...own];
  };
  return [
    ...[home, codexHome, claudeHome].flatMap((folder) => readFolder(folder, reading)),
    ...readRules(join(claudeHome, 'rules'), reading, { paths, known: known.map((file) => file.slice(1)) }),
    ...readAbove(dirname(project)),
  ].map((found) => ({ ...found, file: join(ANYWHERE, found.file) }));
}

/** Returns a function that names the deny rule for a file, if any. A rule whose glob is too complex to match denies every file. */
function denyingRuleOf(denied: InstructionQuery['denied'], roots: RuleRoots): Reading['ruleAgainst'] {
  return (file) =>
    denied?.find(({ path }) => !isWithinGlobLimits(path) || matcherOfGlobs(globsOf(path, roots))(file))?.origin;
}

function readFolder(folder: string, reading: Reading): InstructionFile[] {
  const present = namesIn(folder);
  const firstOf = (names: string[]): InstructionFile[] => {
    for (const name of names.filter((each) => present.includes(each))) {
      const found = readFile(join(folder, name), reading);
      if (found) return [found];
    }
    return [];
  };
  const shared = [...firstOf(OF_CODEX), ...OF_CLAUDE.flatMap((name) => firstOf([name]))];
  return [...(shared.length > 0 ? shared : firstOf(OF_OTHERS)), ...firstOf([PERSONAL])];
}

/** Reads the rule files in `folder`, such as `.claude/rules`, that apply to `paths` or that the agent has been sent before. */
function readRules(
  folder: string,
  reading: Reading,
  { paths, known }: Omit<InstructionQuery, 'folder'>,
): InstructionFile[] {
  return markdownFilesIn(folder, reading.root, reading.warn).flatMap((path) => {
    // Use a copy of `seen`, so that the imports of a rule that does not apply can still be imported by another file.
    const seen = new Set(reading.seen);
    const rule = readFile(path, { ...reading, seen });
    if (!rule || !(known.includes(rule.file) || ruleApplies(rule.text, paths))) return [];
    for (const file of seen) reading.seen.add(file);
    return rule;
  });
}

function readFile(path: string, reading: Reading): InstructionFile | undefined {
  const text = readWithImports(path, reading);
  if (!text?.trim()) return undefined;
  const stamp = createHash('sha256').update(text).digest('hex').slice(0, 16);
  return { file: relative(reading.root, path), text: text.trim(), stamp };
}

function isOwn(path: string): boolean {
  return orElse(false, () => statSync(path, { throwIfNoEntry: false })?.uid === process.getuid?.());
}

/** The instruction files that a folder may have. Cached until the folder changes, since this runs before every turn of every agent. */
function namesIn(folder: string): string[] {
  const changedAt = orElse(undefined, () => statSync(folder, { throwIfNoEntry: false })?.ctimeMs);
  if (changedAt === undefined) return [];
  const known = searched.get(folder);
  if (known?.changedAt === changedAt) return known.names;
  const names = NAMES.filter((name) => existsSync(join(folder, name.replace(/\/.*/, ''))));
  if (searched.size === MOST_REMEMBERED) searched.clear();
  if (Date.now() - changedAt > COARSEST_CLOCK_MS) searched.set(folder, { changedAt, names });
  return names;
}
