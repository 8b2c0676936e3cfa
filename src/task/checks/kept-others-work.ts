/* Finds where a task, in merging other tasks' work into its own, has dropped some of theirs. */

import type { ChangedFile, FileVersion } from '../change.ts';
import { surplusOf, trimmedLines } from './changed-lines.ts';
import type { Finding } from './finding.ts';

/**
 * `theirs` is what other tasks have merged since this task's base, and `ours` is this task's change before it merged
 * that in. `result` is what the task now changes on top of theirs.
 */
type Merge = Record<'theirs' | 'ours' | 'result', ChangedFile[]>;

/** A file that other tasks have changed, and that this task has changed further. */
interface Overlap {
  their: ChangedFile;
  our: ChangedFile | undefined;
  now: ChangedFile;
  /**
   * Whether the task's change before the merge is known. If not, a line that a file has several times cannot be traced to either side.
   */
  knowsOurs: boolean;
}

/** The lines of one file that the task wrote while or after it merged. Each is a list of tokens. */
interface Resolution {
  lines: string[][];
  tokens: Set<string>;
}

const LOCKFILE = /(\.lock|\.lockb|\.lockfile|-lock\.json|-lock\.yaml|(^|\/)(go(\.work)?\.sum|npm-shrinkwrap\.json))$/;
/** A word, a number or an operator. Brackets, quotes, commas and spaces are left out, since formatters change them. */
const TOKEN = /[\p{L}\p{N}_$]+|[^\s\p{L}\p{N}_$()[\]{},;:.'"`\\]/gu;
/** An import line. Restoring one that another task removed as unused is allowed, since this task's code may need it. */
const IMPORT = /^(import|from|use|using|require|# include) |= require /;
/** The most lost lines of one file that are searched for in a rewritten form. */
const MOST_LINES = 500;

export function findDroppedWork(merge: Merge): Finding[] {
  const { theirs, result } = merge;
  const resolutions = result.map((file) => resolutionOf(file, merge));
  const replaced = tokensReplacedBy(merge.ours);
  return theirs
    .filter(({ path }) => !LOCKFILE.test(path))
    .flatMap((their): Finding[] => {
      const oldPath = their.before?.path;
      const isBack = ({ path, before, after }: ChangedFile): boolean =>
        path === oldPath && after !== undefined && before?.path !== path;
      if (oldPath && result.some(isBack))
        return [{ path: oldPath, problem: `is back, though another task ${their.after ? 'renamed' : 'deleted'} it` }];

      const now = their.after && result.find(({ before }) => before?.path === their.path);
      if (!now) return [];
      const our = merge.ours.find((file) => (file.before ?? file).path === (oldPath ?? their.path));
      const overlap = { their, our, now, knowsOurs: merge.ours.length > 0 };
      const problem =
        isText(their.after) && (!now.after || now.after.text !== undefined)
          ? textProblem(overlap, (line, novel) => isAdapted(line, novel, replaced, resolutions))
          : binaryProblem(overlap);
      return problem ? [{ path: now.path, problem }] : [];
    });
}

function isText(version: FileVersion | undefined): boolean {
  return version?.text !== undefined && version.text.trim() !== '';
}

function binaryProblem({ their, our, now: { after } }: Overlap): string | undefined {
  if (!after) return deletionProblem(their);
  const isPutBack = after.id !== their.after?.id && [their.before?.id, our?.after?.id].includes(after.id);
  return isPutBack ? 'no longer has the content that another task merged' : undefined;
}

function deletionProblem(their: ChangedFile): string {
  return `is deleted, though another task has just ${their.before ? 'changed' : 'added'} it`;
}

function textProblem(
  { their, our, now, knowsOurs }: Overlap,
  survives: (line: string[], novel: string[]) => boolean,
): string | undefined {
  const [base, tip, result] = [codeOf(their.before), codeOf(their.after), codeOf(now.after)];
  // The other tasks changed only the file's line breaks, so they have no work here to lose.
  if (base.join(' ') === tip.join(' ')) return undefined;
  const [ourBefore, ourAfter] = [codeOf(our?.before), codeOf(our?.after)];
  const repeated = new Set(knowsOurs ? [] : common(base, tip));
  const added = surplusOf(tip, base).filter((line) => !repeated.has(line));
  const removed = surplusOf(base, tip);

  // A line such as `return null` may be both one that they added and, elsewhere, one that we removed.
  const gone = surplusOf(surplusOf(tip, result), surplusOf(ourBefore, ourAfter));
  const oldTokens = new Set(removed.flatMap((line) => line.split(' ')));
  const isDropped = (line: string): boolean => {
    const tokens = line.split(' ');
    const novel = tokens.filter((token) => !oldTokens.has(token));
    return !survives(tokens, novel.length > 0 ? novel : tokens);
  };
  if (common(added, gone).slice(0, MOST_LINES).some(isDropped))
    return now.after ? 'has lost lines that another task merged' : deletionProblem(their);

  const restored = common(removed, surplusOf(surplusOf(result, tip), surplusOf(ourAfter, ourBefore)));
  const undoesRemoval = restored.some(
    (line) => /[\p{L}\p{N}]/u.test(line) && !IMPORT.test(line) && !repeated.has(line),
  );
  return undoesRemoval ? 'has lines back that another task removed' : undefined;
}

/** Whether a line that another task added survives in a rewritten form. `novel` is the tokens of it that the other task introduced. */
function isAdapted(line: string[], novel: string[], replaced: Set<string>, resolutions: Resolution[]): boolean {
  const needed = novel.filter((token) => !replaced.has(token));
  const isRenamed = (other: string[]): boolean => {
    if (other.length !== line.length) return false;
    const changed = line.filter((token, at) => token !== other[at]);
    const isRenumbered = changed.length < line.length && changed.every((token) => /^\d+$/.test(token));
    if (isRenumbered) return true;
    return new Set(changed).size <= line.length / 3 && changed.every((token) => /^[\p{L}\p{N}_$]/u.test(token));
  };
  // Two words may have been combined into one.
  const isIn = (tokens: Set<string>, token: string): boolean =>
    tokens.has(token) || (/^\p{L}/u.test(token) && [...tokens].some((other) => other.includes(token)));
  return resolutions.some(
    ({ lines, tokens }) =>
      (needed.length > 0 ? needed : novel).every((token) => isIn(tokens, token)) || lines.some(isRenamed),
  );
}

function resolutionOf(now: ChangedFile, { theirs, ours }: Merge): Resolution {
  const isSameFile = ({ path }: ChangedFile): boolean => path === now.path || path === now.before?.path;
  const earlier = [now.before, theirs.find(isSameFile)?.before, ours.find(isSameFile)?.after];
  const lines = earlier
    .map((version) => surplusOf(codeOf(now.after), codeOf(version)))
    .reduce(common)
    .map((line) => line.split(' '));
  return { lines, tokens: new Set(lines.flat()) };
}

/** The tokens that the task's own change takes out of a file altogether, as a rename does. */
function tokensReplacedBy(ours: ChangedFile[]): Set<string> {
  const tokensOf = (version: FileVersion | undefined): string[] => version?.text?.match(TOKEN) ?? [];
  return new Set(
    ours.flatMap(({ before, after }) => {
      const kept = new Set(tokensOf(after));
      return after ? tokensOf(before).filter((token) => !kept.has(token)) : [];
    }),
  );
}

/** A file's lines, each as its tokens with a space between them. */
function codeOf(version: FileVersion | undefined): string[] {
  return trimmedLines(version?.text).flatMap((line) => line.match(TOKEN)?.join(' ') ?? []);
}

function common(some: string[], others: string[]): string[] {
  return surplusOf(some, surplusOf(some, others));
}
