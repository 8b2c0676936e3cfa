/* Reads what differs from HEAD in a checkout, for a person to see. Nothing in the repository is changed. */
import { parsePatch, type StructuredPatch } from 'diff';
import * as z from 'zod';
import { MycoError } from '../core/errors.ts';
import { boundedDiffs, diffOfHunks, fileDiffSchema, type FileDiff } from '../core/file-diff.ts';
import { Git } from './git.ts';

const MOST_NEW_FILES = 200;
const CHARS_OF_EACH_GROUP = 400_000;

/** Settings for each diff. git treats a file above `core.bigFileThreshold` as binary, and so does not print it. */
const SETTINGS = [
  '-c',
  'core.fsmonitor=false',
  '-c',
  'core.bigFileThreshold=2m',
  '-c',
  'diff.suppressBlankEmpty=false',
];
/** Flags that fix the diff's format whatever the user's config says, and turn off any diff programs that it names. */
const FORM = '-U3 --no-color --no-ext-diff --no-textconv --submodule=short --src-prefix=a/ --dst-prefix=b/'.split(' ');
const DIFF_NEW_FILES = `for file; do git ${SETTINGS.join(' ')} diff --no-index ${FORM.join(' ')} -- /dev/null "$file"; done`;

export const uncommittedChangesSchema = z.object({
  staged: z.array(fileDiffSchema),
  unstaged: z.array(fileDiffSchema),
  untracked: z.array(fileDiffSchema),
  /** The files with conflicts. Their changes are among the unstaged ones. */
  conflicted: z.array(z.string()),
  /** How many more new files there are than `untracked` has. */
  moreUntracked: z.int(),
});
export type UncommittedChanges = z.infer<typeof uncommittedChangesSchema>;

export async function readUncommittedChanges(inFolder: Git): Promise<UncommittedChanges> {
  const top = await inFolder.query(['rev-parse', '--show-toplevel']);
  if (!top) {
    const hint = '`git init` makes one.';
    throw new MycoError('UsageInvalid', `${inFolder.folder} is not in a git repository.`, { hint });
  }
  const git = new Git(inFolder.api, top, inFolder.env);
  const [staged, unstaged, newPaths, unmerged] = await Promise.all([
    git.run([...SETTINGS, 'diff', '--cached', '--find-renames', ...FORM]),
    // Unlike `git diff`, `diff-files` never writes the index. It must not look inside a submodule, whose config git would obey.
    git.run([...SETTINGS, 'diff-files', '--ours', '--ignore-submodules=dirty', ...FORM]),
    git.list([...SETTINGS, 'ls-files', '-z', '--others', '--exclude-standard']),
    git.list([...SETTINGS, 'ls-files', '-z', '--unmerged']),
  ]);
  const listed = newPaths.slice(0, MOST_NEW_FILES);
  const read = diffsIn((await git.shell(DIFF_NEW_FILES, listed)).stdout);
  // git has no diff for a nested repository, or for a file that it cannot read.
  const unread = (path: string): FileDiff => ({ ...diffOfHunks(path, 'created', []), note: 'not read' });
  return {
    staged: diffsIn(staged),
    unstaged: diffsIn(unstaged),
    untracked: listed.map((path) => read.find((diff) => diff.path === path) ?? unread(path)),
    conflicted: [...new Set(unmerged.map((entry) => entry.slice(entry.indexOf('\t') + 1)))],
    moreUntracked: newPaths.length - listed.length,
  };
}

function diffsIn(output: string): FileDiff[] {
  const patches = parsePatch(output.replace(/^\* Unmerged path .*\n?/gm, '')).filter(({ isGit }) => isGit);
  return boundedDiffs(patches.map(diffOfPatch), CHARS_OF_EACH_GROUP);
}

function diffOfPatch(patch: StructuredPatch): FileDiff {
  const { isCreate, isDelete, isRename, isBinary, oldMode, newMode, hunks } = patch;
  const [oldPath = '', newPath = ''] = [patch.oldFileName, patch.newFileName].map((name) => name?.slice('a/'.length));
  const notes = [
    isRename && `was ${oldPath}`,
    isBinary && 'binary, or over 2 MB',
    oldMode && newMode && `mode ${oldMode.slice(-3)} to ${newMode.slice(-3)}`,
  ];
  const change = isCreate ? 'created' : isDelete ? 'deleted' : 'changed';
  const note = notes.filter(Boolean).join(', ') || undefined;
  return { ...diffOfHunks(isDelete ? oldPath : newPath, change, hunks), note };
}
