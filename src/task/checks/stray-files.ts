/* Finds the files of a change that should not be committed: secrets, huge files, installed packages and scratch files. */

import { posix } from 'node:path';
import { groupBy } from '../../core/maps.ts';
import type { ChangedFile } from '../change.ts';
import { isTestFile } from '../test-files.ts';
import { trimmedLines } from './changed-lines.ts';
import type { Finding } from './finding.ts';
import { environmentsAmong, generatedFolderOf, hasScratchName, isByProduct } from './stray-files/leftovers.ts';
import { asRepoPath, isCoveredBy, isSingledOutBy } from './stray-files/naming.ts';
import { hasSecretName, secretAddedTo } from './stray-files/secrets.ts';

const MIB = 1024 * 1024;
/** GitHub refuses a push with a larger file. */
const LARGEST_PUSHABLE_BYTES = 100 * MIB;
const LARGEST_USUAL_BYTES = 5 * MIB;

/** Folders in which projects keep, on purpose, files that look stray. */
const FIXTURE_FOLDER = /(^|\/)_*(fixtures?|test[-_]?(data|files|cases)|snapshots|golden|resources)_*\//i;
const TEST_OR_EXAMPLE =
  /(^|[/._-])(tests?|test(ing|utils?|certs?)|specs?|e2e|examples?|samples?|demos?|playground|docs?)[/._-]/i;
/** A line that loads or lists another file. */
const REFERENCE = /\b(import|require|require_relative|from|use|mod|include|source|load)\b|["'][^"'\s]*\//;

/**
 * Finds a change's stray files. `named` is the task's `files`, and `stated` is those that the plan lists in a `files:` field.
 * Only `stated` can excuse a secret, since a task's prose may mention `.env` for any reason.
 */
export function findStrayFiles(change: ChangedFile[], named: string[], stated = named): Finding[] {
  const findings: Finding[] = [];
  const kept = change.filter(({ after }) => after);
  const environments = environmentsAmong(kept.map(({ path }) => path));
  const folderOf = ({ path }: ChangedFile): string | undefined =>
    environments.find((folder) => path.startsWith(folder)) ?? generatedFolderOf(path);
  for (const [folder, files] of groupBy(kept, folderOf)) {
    for (const file of files) {
      const finding = dangerIn(file, change, stated) ?? (folder ? undefined : clutterIn(file, change, named));
      if (finding) findings.push(finding);
    }
    if (folder && isStrayFolder(folder, files, named))
      findings.push({ path: folder, problem: 'is a folder of installed packages or of generated files' });
  }
  return findings;
}

/**
 * Whether a generated folder should not be committed. If the change edits a file that it already had, the project commits it on
 * purpose.
 */
function isStrayFolder(folder: string, files: ChangedFile[], named: string[]): boolean {
  const isNamed = named.some((entry) => `${asRepoPath(entry)}/`.startsWith(folder));
  const isFixture = FIXTURE_FOLDER.test(folder) || /(^|\/)(tests?|spec|__tests__)\/(.*\/)?node_modules\/$/.test(folder);
  const isCache = /(__pycache__|_cache)\/$/.test(folder);
  return !isNamed && (isCache || !isFixture) && files.every(({ path, before }) => before?.path !== path);
}

/** Finds a secret, or a file too large to push. Either is allowed only if an entry of `named` singles the file out. */
function dangerIn(file: ChangedFile, change: ChangedFile[], named: string[]): Finding | undefined {
  const { path } = file;
  if (growsPast(file, LARGEST_PUSHABLE_BYTES) && !isSingledOutBy(named, path))
    return { path, problem: `is ${sizeOf(file)}, and forges refuse a file over 100 MiB`, isBarred: true };

  const secret = secretAddedTo(file, change);
  // Generated folders are full of keys and passwords that are made up.
  if (!secret || (generatedFolderOf(path) && !secret.isIssued)) return undefined;
  // A glob such as `src/*.js` asks for code, so it does not excuse a real token in that code.
  const entries = secret.isIssued && !hasSecretName(path) ? named.filter((entry) => !entry.includes('*')) : named;
  if (isSingledOutBy(entries, path)) return undefined;
  const { problem, isIssued, isDoubtful } = secret;
  const isIllustration =
    isTestFile(path) || FIXTURE_FOLDER.test(path.replace('main/resources/', '')) || TEST_OR_EXAMPLE.test(`${path}/`);
  if (isDoubtful) return isIllustration ? undefined : { path, problem };
  return isIssued || !isIllustration ? { path, problem, isBarred: true } : { path, problem };
}

function clutterIn(file: ChangedFile, change: ChangedFile[], named: string[]): Finding | undefined {
  const problem = growsPast(file, LARGEST_USUAL_BYTES) ? `is ${sizeOf(file)}` : scratchProblem(file, change);
  return problem && !isCoveredBy(named, file.path) ? { path: file.path, problem } : undefined;
}

function scratchProblem({ path, before, after }: ChangedFile, change: ChangedFile[]): string | undefined {
  // Skip a file that kept its name. A renamed one is still judged, since git reports `mv a.js a.js.bak` as a rename.
  if (before && posix.basename(before.path) === posix.basename(path)) return undefined;
  if (FIXTURE_FOLDER.test(path) && !path.endsWith('.DS_Store')) return undefined;
  if (posix.basename(path) === 'core' && after?.mode === '100644' && after.text === undefined) return 'is a core dump';
  if (isByProduct(path))
    return isMentioned(path, change) ? undefined : 'looks like a log, a backup or another by-product of the work';
  return hasScratchName(path) && !isImported(path, change) ? 'looks like a scratch file' : undefined;
}

/** Whether a changed test reads the file, which makes it a fixture. */
function isMentioned(path: string, change: ChangedFile[]): boolean {
  const name = posix.basename(path);
  const isReader = ({ path: other, after }: ChangedFile): boolean =>
    other !== path && TEST_OR_EXAMPLE.test(other) && after?.text?.includes(name) === true;
  return TEST_OR_EXAMPLE.test(path) && change.some(isReader);
}

function isImported(path: string, change: ChangedFile[]): boolean {
  const { dir, name, base, ext } = posix.parse(path);
  // The files of a Go or Java package use each other without an import.
  if (['.go', '.java', '.kt'].includes(ext) && !/scratch|^tmp/i.test(name)) {
    const text = change.find((file) => file.path === path)?.after?.text ?? '';
    if (!/\b(func|void|fun) main\(/.test(text)) return true;
  }
  // In JavaScript, a bare `debug` is a package.
  const isJavaScript = /^\.[cm]?[jt]sx?$/.test(ext);
  const refersToIt = (line: string): boolean =>
    (line.includes(base) && dir !== '') ||
    (REFERENCE.test(line) && line.split(/[^\w-]+/).includes(name) && (!isJavaScript || line.includes(`/${name}`)));
  return change.some(
    (other) =>
      !hasScratchName(other.path) && !other.path.endsWith('ignore') && trimmedLines(other.after?.text).some(refersToIt),
  );
}

function growsPast({ before, after }: ChangedFile, limit: number): boolean {
  return (after?.bytes ?? 0) > limit && (before?.bytes ?? 0) <= limit;
}

function sizeOf({ after }: ChangedFile): string {
  return `${Math.ceil((after?.bytes ?? 0) / MIB)} MiB`;
}
