import { posix } from 'node:path';
import { configSection, settingOf, withoutCredentials } from '../../git/config.ts';
import type { Git } from '../../git/git.ts';
import type { GitHooks } from '../../git/hooks.ts';
import { readSubmodules, type Submodules } from '../../git/submodules.ts';

/** Settings that describe the project's own checkout, or that would let a worker reach its remotes. */
const NOT_INHERITED =
  /^(core\.(repositoryformatversion|bare|worktree|hookspath|fsmonitor|sparsecheckout\w*)$|(extensions|include|includeif|index|remote|branch|submodule|credential|http|url|safe|maintenance)\.)/;

/** The only settings that are sent to a remote host. Any other may contain a token, or name a local file or program. */
const PORTABLE = String.raw`^(core\.(autocrlf|eol|safecrlf|whitespace)|merge\.(conflictstyle|renormalize)|i18n\..*)$`;

/**
 * Settings for every worktree. A worktree cannot reach the user's keys, so its commits are signed only when they merge. Its LFS content
 * is private, and a file whose content the user never fetched stays a pointer. myco resets submodules itself.
 */
const WORKTREE_SETTINGS = [
  'gc.auto\n0',
  'maintenance.auto\nfalse',
  'commit.gpgSign\nfalse',
  'tag.gpgSign\nfalse',
  'lfs.storage\nlfs',
  'lfs.skipDownloadErrors\ntrue',
  'submodule.recurse\nfalse',
];

/** The folders in `.git` in which git-crypt and transcrypt keep what their filters need. */
const FILTER_FOLDERS = ['git-crypt', 'crypt'];

/** What a new worktree needs in order to behave like the project: objects, identity, config, excludes, refs, hooks and submodules. */
export interface GitTemplate {
  objectFormat: string;
  /** Text to add to files of the new `.git`, by their paths in it. */
  files: Record<string, string>;
  /** The project's branches, remote-tracking branches and tags, each with the object that it names. */
  refs: Map<string, string>;
  /** Folders to copy into the new `.git`. */
  filterFolders: string[];
  /** Files to copy into the new `.git/hooks`. */
  hookFiles: string[];
  /** Where the project keeps its Git LFS content. Absent on a remote host. */
  lfsStorage?: string;
  submodules: Submodules;
}

export async function readGitTemplate(git: Git, hooks: GitHooks): Promise<GitTemplate> {
  // Read every scope, because a conditional include that applies to the project's path will not apply to the worktree's.
  const settings = await git.list(['config', '--list', '-z']);
  const partialClone = partialCloneSettings(settings);
  const inherited = ['info/exclude', 'info/attributes', 'shallow'];
  if (partialClone.length > 0) inherited.push('info/sparse-checkout');
  const wanted = ['objects', ...inherited].flatMap((name) => ['--git-path', name]);
  const [located, { refs, symbolicRefs }, counts, submodules] = await Promise.all([
    git.run(['rev-parse', '--show-object-format', '--path-format=absolute', '--git-common-dir', ...wanted]),
    readRefs(git),
    git.run(['count-objects', '-v']),
    readSubmodules(git, settings),
  ]);
  const [objectFormat = 'sha1', gitFolder = '', objects, ...paths] = located.split('\n');

  const config = [
    ...settings.filter((entry) => !NOT_INHERITED.test(entry.split('\n', 1)[0] ?? '')),
    ...partialClone,
    ...submodules.settings,
    ...hooks.settings,
    ...WORKTREE_SETTINGS,
  ];
  // git follows only a few levels of alternates, so the project's own alternates are listed too.
  const alternates = counts.split('\n').flatMap((line) => /^alternate: (.*)/.exec(line)?.[1] ?? []);
  const files: Record<string, string> = {
    config: config.map(configSection).join(''),
    'objects/info/alternates': [objects, ...alternates, ''].join('\n'),
    'packed-refs': [...refs].map(([name, id]) => `${id} ${name}\n`).join(''),
    ...symbolicRefs,
  };
  for (const [index, name] of inherited.entries()) {
    const text = await git.api.readFile({ path: paths[index] ?? '' });
    if (text) files[name] = text.replace(/\n?$/, '\n');
  }
  const filterFolders: string[] = [];
  for (const path of FILTER_FOLDERS.map((name) => posix.join(gitFolder, name)))
    if (await git.exists(path)) filterFolders.push(path);
  const lfsStorage = posix.resolve(gitFolder, settingOf(settings, 'lfs.storage') ?? 'lfs');
  return { objectFormat, files, refs, filterFolders, hookFiles: hooks.files, lfsStorage, submodules };
}

/** The template for a remote host, whose worktrees borrow objects from the folder `objects`. Has the user's identity, and no hooks. */
export async function portableGitTemplate(git: Git, template: GitTemplate, objects: string): Promise<GitTemplate> {
  const identityOf = async (role: 'author' | 'committer'): Promise<string[]> => {
    const { name, email } = await git.identity(role);
    return [`${role}.name\n${name}`, `${role}.email\n${email}`, `user.name\n${name}`, `user.email\n${email}`];
  };
  const [{ stdout }, committer, author] = await Promise.all([
    git.attempt(['config', '-z', '--get-regexp', PORTABLE]),
    identityOf('committer'),
    identityOf('author'),
  ]);
  const { objectFormat, files, refs, submodules } = template;
  const portable = stdout.split('\0').filter(Boolean);
  const config = [...portable, ...committer, ...author, ...submodules.settings, ...WORKTREE_SETTINGS];
  return {
    objectFormat,
    files: { ...files, config: config.map(configSection).join(''), 'objects/info/alternates': `${objects}\n` },
    refs,
    filterFolders: [],
    hookFiles: [],
    submodules: { ...submodules, checkedOut: [] },
  };
}

/** Reads the project's refs, apart from myco's branches. A symbolic ref, such as `origin/HEAD`, is given as the text of its file. */
async function readRefs(git: Git): Promise<{ refs: GitTemplate['refs']; symbolicRefs: Record<string, string> }> {
  const format = '--format=%(refname) %(objectname) %(symref)';
  const rows = (await git.lines(['for-each-ref', format, 'refs/heads', 'refs/remotes', 'refs/tags']))
    .filter((line) => !line.startsWith('refs/heads/myco/'))
    .map((line) => line.split(' ') as [name: string, id: string, target: string]);
  return {
    refs: new Map(rows.flatMap(([name, id, target]) => (target ? [] : [[name, id]]))),
    symbolicRefs: Object.fromEntries(rows.flatMap(([name, , target]) => (target ? [[name, `ref: ${target}\n`]] : []))),
  };
}

/** A partial clone lacks objects, so its worktrees get settings that let them fetch (but not push), and share its sparse checkout. */
function partialCloneSettings(settings: string[]): string[] {
  const remote =
    settings.flatMap((entry) => /^remote\.(.*)\.promisor\ntrue$/.exec(entry)?.[1] ?? [])[0] ??
    settingOf(settings, 'extensions.partialclone');
  if (remote === undefined) return [];
  return [
    `remote.${remote}.url\n${withoutCredentials(settingOf(settings, `remote.${remote}.url`) ?? '')}`,
    `remote.${remote}.pushurl\n/dev/null`,
    `remote.${remote}.promisor\ntrue`,
    ...settings.filter((entry) => entry.startsWith('core.sparsecheckout')),
  ];
}
