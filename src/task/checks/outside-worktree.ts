import { posix } from 'node:path';
import { failure, MycoError } from '../../core/errors.ts';
import { textOf } from '../../core/messages.ts';
import { someOf } from '../../core/text.ts';
import { WRITE_DENIED } from '../../hosts/sandbox/denials.ts';
import type { Git } from '../../git/git.ts';
import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { OpenTask, Rejection } from '../task.ts';
import { writesOfWorker } from './worker-writes.ts';

/**
 * Catches a worker that did its task in the user's checkout, by its absolute path, and not in its worktree. If it changed files there,
 * the task fails, since no worker should be asked to repair the user's files. If its edits were only refused, the work is rejected.
 */
export async function checkOutsideWorktree(task: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  const { checkout } = task;
  const { address, started } = task.facts;
  const { rollout, userGit } = task.deps;
  if (!started || started.host) return undefined;
  const transcript = await rollout.transcriptOf(address);
  const writes = writesOfWorker(transcript, address)
    .map(({ action, command }) => ({
      text: action.replace(/['"\\]/g, '').replaceAll(checkout.folder, '.'),
      isCommand: command !== undefined,
    }))
    .filter(({ text }) => namesFolder(text, userGit.folder));
  if (writes.length === 0) return undefined;

  const commands = writes.filter(({ isCommand }) => isCommand).map(({ text }) => text);
  const mayHaveWritten = commands.length > 0 && !checkout.sandboxed.isConfined;
  const touched = mayHaveWritten ? await filesTouchedBy(userGit, commands, started.time) : [];
  if (touched.length > 0) {
    const hint = 'Look at those files, which myco has left as they are.';
    const message = `The worker seems to have changed ${someOf(touched)} in your own checkout.`;
    throw new MycoError('WorkStranded', message, { hint });
  }
  const wasRefused =
    commands.length < writes.length ||
    transcript.some((record) => record.type === 'tool.result' && textOf(record.content).includes(WRITE_DENIED));
  if (!wasRefused || (await checkout.hasChanges())) return undefined;
  const message = "The worker's edits were aimed at your own checkout and refused, and it changed nothing else.";
  return { error: failure('WorkStranded', message), advice: `Make the changes under ${checkout.folder}.` };
}

/** Whether `text` has the path of `folder` or of something in it, and not just a longer name that starts the same. */
function namesFolder(text: string, folder: string): boolean {
  const [, ...rests] = text.split(folder);
  return rests.some((rest) => /^($|[\s/;&|)])/.test(rest));
}

/**
 * The files of the user's checkout that `commands` name, and that have been written since `since`, in milliseconds since the
 * epoch. Nothing else tells a worker's changes there from the user's own.
 */
async function filesTouchedBy(userGit: Git, commands: string[], since: number): Promise<string[]> {
  const seconds = Math.floor(since / 1000);
  const [uncommitted, committed] = await Promise.all([
    userGit.uncommitted(),
    userGit.list(['log', `--since=@${seconds} +0000`, '--format=', '--name-only', '--no-renames', '-z']),
  ]);
  const mentions = new Set(commands.flatMap((command) => pathsIn(command, userGit.folder)));
  const isNamed = (path: string): boolean =>
    mentions.has(path) || commands.some((command) => command.includes(`${userGit.folder}/${path}`));
  const named = [...new Set([...uncommitted, ...committed])].filter(isNamed);
  const touched: string[] = [];
  for (const path of named) {
    // A deleted file has no timestamp, so use that of the nearest folder above it that still exists.
    let changedAt: number | null = null;
    for (let at = posix.join(userGit.folder, path); changedAt === null; at = posix.dirname(at))
      changedAt = await userGit.api.changedAt({ path: at });
    if (changedAt >= since) touched.push(path);
  }
  return touched;
}

/** Each word of a command that comes after a `cd` into the checkout, as a path from the checkout's root. */
function pathsIn(command: string, root: string): string[] {
  const words = command.replaceAll(root, '\0').split(/[\s<>|;&()]+/);
  let folder: string | undefined;
  return words.flatMap((word, index) => {
    const isMove = ['cd', 'pushd', '-C'].includes(words[index - 1] ?? '');
    if (isMove && word.startsWith('\0')) folder = `.${word.slice(1)}`;
    else if (isMove && folder !== undefined) folder = posix.isAbsolute(word) ? undefined : posix.join(folder, word);
    return folder === undefined || isMove ? [] : [posix.join(folder, word)];
  });
}
