import { posix } from 'node:path';
import type { Git } from './git.ts';

/** Settings that describe the project's own checkout, or that would let a worker reach its remotes. */
const NOT_INHERITED =
  /^(core\.(repositoryformatversion|bare|worktree|hookspath|fsmonitor|sparsecheckout\w*)$|(extensions|include|includeif|index|remote|branch|submodule|credential|http|url|safe|maintenance)\.)/;

/** All that goes to another machine: the rest may hold a token, or name a file or a program that is only here. */
const PORTABLE = String.raw`^(core\.(autocrlf|eol|safecrlf|whitespace)|merge\.(conflictstyle|renormalize)|i18n\..*)$`;

/** Where the user's keys are out of reach. The commit that marks a task is signed at home. */
export const UNSIGNED = configSection('commit.gpgSign\nfalse') + configSection('tag.gpgSign\nfalse');

const UNMAINTAINED = ['gc.auto\n0', 'maintenance.auto\nfalse'];

/** What makes a private repository behave like the project's: its objects, identity, config, excludes, tags and hooks. */
export interface Blueprint {
  objectFormat: string;
  /** Text to add to files of the new `.git`, by their paths in it. */
  files: Record<string, string>;
}

export async function blueprintOf(git: Git): Promise<Blueprint> {
  const inherited = ['info/exclude', 'info/attributes', 'shallow'];
  const wanted = ['objects', 'hooks', ...inherited].flatMap((name) => ['--git-path', name]);
  const [located, settings, tags, counts] = await Promise.all([
    git.run(['rev-parse', '--show-object-format', '--path-format=absolute', ...wanted]),
    // Every scope, because a conditional include that holds for the project will not hold where the worktree is.
    git.list(['config', '--list', '-z']),
    git.run(['for-each-ref', '--format=%(objectname) %(refname)', 'refs/tags']),
    git.run(['count-objects', '-v']),
  ]);
  const [objectFormat = 'sha1', objects, hooks, ...paths] = located.split('\n');

  // Git LFS keeps content outside git's objects, where it would be deleted with the worktree.
  const lfs = settings.findLast((entry) => entry.startsWith('lfs.storage\n'))?.split('\n')[1] ?? 'lfs';
  const own = [`core.hooksPath\n${hooks}`, `lfs.storage\n${posix.resolve(objects ?? '', '..', lfs)}`, ...UNMAINTAINED];
  const config = [...settings.filter((entry) => !NOT_INHERITED.test(entry.split('\n', 1)[0] ?? '')), ...own];
  // git follows only a few levels of borrowing, so what the project borrows is listed too.
  const borrowed = counts.split('\n').flatMap((line) => /^alternate: (.*)/.exec(line)?.[1] ?? []);
  const files: Record<string, string> = {
    config: config.map(configSection).join(''),
    'objects/info/alternates': [objects, ...borrowed, ''].join('\n'),
    ...(tags && { 'packed-refs': `${tags}\n` }),
  };
  for (const [index, name] of inherited.entries()) {
    const text = await git.host.readFile({ path: paths[index] ?? '' });
    if (text) files[name] = text.replace(/\n?$/, '\n');
  }
  return { objectFormat, files };
}

/** For another machine, which borrows from `objects`. It has the user's identity, and no hooks. */
export async function portableBlueprint(
  git: Git,
  { objectFormat, files }: Blueprint,
  objects: string,
): Promise<Blueprint> {
  const identityOf = async (role: 'author' | 'committer'): Promise<string[]> => {
    const { name, email } = await git.identity(role);
    return [`${role}.name\n${name}`, `${role}.email\n${email}`, `user.name\n${name}`, `user.email\n${email}`];
  };
  const [{ stdout }, committer, author] = await Promise.all([
    git.attempt(['config', '-z', '--get-regexp', PORTABLE]),
    identityOf('committer'),
    identityOf('author'),
  ]);
  const settings = [...stdout.split('\0').filter(Boolean), ...committer, ...author, ...UNMAINTAINED];
  const config = settings.map(configSection).join('') + UNSIGNED;
  return { objectFormat, files: { ...files, config, 'objects/info/alternates': `${objects}\n` } };
}

/** Turns `section.subsection.name\nvalue`, as `git config -z` prints it, back into the syntax of a config file. */
function configSection(entry: string): string {
  const [, section, subsection, name, value] = /^([^.]+)\.(?:([^\n]*)\.)?([^.\n]+)(?:\n(.*))?$/s.exec(entry) ?? [];
  const header = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
  return `[${header}]\n\t${name}${value === undefined ? '' : ` = ${quoted(value)}`}\n`;
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
