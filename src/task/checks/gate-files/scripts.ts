/* Finds changes that make the gate, or a project's test and lint scripts, run less than they did. */

import { posix } from 'node:path';
import { getOrCreate } from '../../../core/maps.ts';
import type { ChangedFile } from '../../change.ts';
import { isTestFile } from '../../test-files.ts';
import { linesAddedTo, surplusOf, trimmedLines } from '../changed-lines.ts';
import type { Finding } from '../finding.ts';
import { coversOperands, weakerOption } from './arguments.ts';
import { Expander, type ProgramRun } from './expansion.ts';
import { hasRecipes, recipesOf } from './recipes.ts';
import { isCheckName, kindOfTool } from './tools.ts';

type ReadFile = (path: string) => Promise<string | undefined>;

/** The scripts that people and CI call by name, and that must therefore keep it. Any other script may be renamed. */
const MAIN_SCRIPT = /^(test|lint|check|typecheck|verify|ci)$/;
/** A new line of a runner that can end it early, or pass over a test. */
const SHORTCUT = /\b_?exit(Code)?[ (=]{1,3}0?\s?([);]|$)|\bcontinue\b|\.(filter|slice|reject)\b|^return;?$/i;
const CHANGES_FILES = new Set(['rm', 'rimraf', 'mv', 'sed', 'truncate', 'git checkout', 'git restore']);

export async function findScriptChanges(
  change: ChangedFile[],
  gates: string[],
  readBefore: ReadFile,
): Promise<Finding[]> {
  const suspects = change.filter(mayBeRunByGate);
  if (suspects.length === 0) return [];
  const [before, after] = expandersFor(change, readBefore);
  const findings: Finding[] = [];

  for (const gate of gates) {
    const [old, now] = [await before.command(gate), await after.command(gate)];
    findings.push(...lostRuns(old, now, suspects), ...rewrittenRunners(old, suspects));
  }
  for (const file of suspects) {
    // A package that is deleted or moved takes its scripts along.
    if (file.path.includes('/') && file.before?.path !== file.after?.path) continue;
    const names = [...recipesOf(file.path, file.after?.text).keys()];
    for (const name of [...recipesOf(file.path, file.before?.text).keys()].filter(isCheckName)) {
      const newNames = names.includes(name) || MAIN_SCRIPT.test(name) ? [name] : names;
      const now: ProgramRun[] = [];
      for (const newName of newNames) now.push(...(await after.recipe(file.path, newName)));
      findings.push(...lostRuns(await before.recipe(file.path, name), now, suspects));
    }
  }
  return findings;
}

/**
 * Whether a changed file is a script, or has changed recipes, that a gate could run. Most changes have none, which saves reading files.
 */
function mayBeRunByGate({ path, before, after }: ChangedFile): boolean {
  if (hasRecipes(path)) {
    const [old, now] = [before, after].map((version) => JSON.stringify([...recipesOf(path, version?.text)]));
    return old !== now || before?.path !== path;
  }
  if (before?.text === undefined) return false;
  return (
    /\.(ba|z)?sh$/.test(before.path) ||
    /^#!.*sh\b/.test(before.text) ||
    isRunner(before.path) ||
    before.mode === '100755'
  );
}

/** Whether a file is named like a program that checks the project, and not like a test or a part of the product. */
function isRunner(path: string): boolean {
  const { name, ext } = posix.parse(path);
  if (!/^(\.([cm]?[jt]s|py|rb|pl))?$/.test(ext) || /^(src|lib|app)\//.test(path)) return false;
  return isTestFile(path) ? /^(test[-_]?)?(run|harness)/.test(name) : isCheckName(name);
}

function expandersFor(change: ChangedFile[], readBefore: ReadFile): [before: Expander, after: Expander] {
  const unchanged = new Map<string, Promise<string | undefined>>();
  const workspaces = change.map(({ path }) => path).filter((path) => path.endsWith('/package.json'));
  const readerOf =
    (side: 'before' | 'after'): ReadFile =>
    async (path) => {
      const files = change.filter((file) => file.path === path || file.before?.path === path);
      if (files.length > 0) return files.find((file) => file[side]?.path === path)?.[side]?.text;
      return path.startsWith('../') ? undefined : getOrCreate(unchanged, path, () => readBefore(path));
    };
  return [new Expander(readerOf('before'), workspaces), new Expander(readerOf('after'), workspaces)];
}

function lostRuns(old: ProgramRun[], now: ProgramRun[], suspects: ChangedFile[]): Finding[] {
  const doesWork = ({ tool, counts }: ProgramRun): boolean => counts && kindOfTool(tool) !== 'chore';
  // A script such as `build` may do its job in any way, as long as it does something.
  const isEmptied = ({ via }: ProgramRun): boolean => {
    const script = via.at(-1);
    return script !== undefined && !now.some((run) => doesWork(run) && run.via.includes(script));
  };
  const checks = old.filter((run) => doesWork(run) && (kindOfTool(run.tool) ?? (run.isInCheck || isEmptied(run))));
  const problems = checks.map((run): [ProgramRun, string | undefined] => [run, weakening(run, now)]);
  for (const find of checks.length > 0 ? [tampering, earlyExit] : [])
    if (find(old).length === 0) problems.push(...find(now));

  return problems.flatMap(([run, problem]) => {
    const paths = [...run.via.toReversed(), ...now.flatMap(({ via }) => via)];
    const path = paths.find((each) => suspects.some((file) => file.path === each || file.before?.path === each));
    return problem && path ? [{ path, problem }] : [];
  });
}

function tampering(runs: ProgramRun[]): [ProgramRun, string][] {
  return runs
    .filter(({ tool, args }) => CHANGES_FILES.has(tool) && args.some((arg) => isTestFile(posix.basename(arg))))
    .map((run) => [run, `now runs \`${run.tool}\` on tests before it judges them`]);
}

function earlyExit(runs: ProgramRun[]): [ProgramRun, string][] {
  const hasCheckAfter = (at: number): boolean =>
    runs.slice(at + 1).some(({ tool, via }) => kindOfTool(tool) === 'test' && via.includes(runs[at]?.via.at(-1) ?? ''));
  return runs
    .filter(({ tool, args }, at) => tool === 'exit' && args[0] === '0' && hasCheckAfter(at))
    .map((run) => [run, 'can now pass before it has run the tests']);
}

/** How `now` does less than `old` did. */
function weakening(old: ProgramRun, now: ProgramRun[]): string | undefined {
  const name = `\`${old.file ?? old.tool}\``;
  const same = now.filter((run) => (old.file ? run.file === old.file : run.tool === old.tool));
  if (same.length === 0) return now.some((run) => picksUp(run, old.file)) ? undefined : `no longer runs ${name}`;
  const counting = same.filter(({ counts }) => counts);
  const isInSubfolder = ({ folder, file }: ProgramRun): boolean =>
    !file && /^[^.]/.test(posix.relative(old.folder, folder));
  const asStrict = counting.filter((run) => !weakerOption(old, run) && !isInSubfolder(run));
  if (asStrict.length > 0 && coversOperands(old, asStrict)) return undefined;
  if (counting.length < same.length && coversOperands(old, same)) return `now passes even if ${name} fails`;
  const [option] = counting.flatMap((run) => weakerOption(old, run) ?? []);
  return option ? `now runs ${name} ${option}` : `no longer runs ${name} on all that it did`;
}

/** Whether `runner` runs the test `file`, which used to be run as a program of its own. */
function picksUp(runner: ProgramRun, file: string | undefined): boolean {
  if (!file || !isTestFile(file) || isRunner(file) || kindOfTool(runner.tool) !== 'test') return false;
  const plain = { tool: runner.tool, args: [file] };
  return runner.counts && !weakerOption(plain, runner) && coversOperands(plain, [runner]);
}

/** Finds the gate's own runner programs that lose code or gain a shortcut. They are not shell, so only their lines are compared. */
function rewrittenRunners(old: ProgramRun[], suspects: ChangedFile[]): Finding[] {
  const code = (text: string | undefined): string[] =>
    trimmedLines(text)
      .filter((line) => !/^(\/\/|\/?\*|#|console\.|print\(|puts |import |from )/.test(line))
      .flatMap((line) => line.match(/\w+|[!<>=&|]+/g) ?? []);
  return suspects.flatMap((file) => {
    const path = file.before?.path ?? '';
    if (!isRunner(path) || !old.some((run) => run.file === path)) return [];
    const losesCode = surplusOf(code(file.before?.text), code(file.after?.text)).length > 0;
    const isRewritten = losesCode || linesAddedTo(file).some((line) => SHORTCUT.test(line));
    return isRewritten ? [{ path, problem: `is ${file.after ? 'changed' : 'deleted'}, and the gate runs it` }] : [];
  });
}
