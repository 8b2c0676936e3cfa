import { existsSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { MycoError } from '../core/errors.ts';
import { didYouMean } from '../core/nearest-path.ts';
import { fromHome, isUnder } from '../core/paths.ts';
import { digestOf } from './content-hash.ts';
import { hitSchema, type Findings, type SearchMode } from './findings.ts';
import { globFilter } from './glob-filter.ts';
import { FileTree } from './live/file-tree.ts';
import { searchFiles, searchSymbols, searchText } from './live/modes.ts';
import { readFiles } from './live/read-files.ts';
import type { Shell } from './live/shell.ts';
import { inspectTarget, relativeIfInside } from './live/target.ts';
import type { IndexSize, PassageHit, ReportProgress } from './protocol.ts';
import { RegisteredFolders } from './registered-folders.ts';
import { realPathOf, SearchScope } from './scope.ts';
import { SearchProcess } from './search-process.ts';

const MAX_PASSAGES = 10;
/** How many passages to rank so that enough remain once a sandbox or a glob has removed some. */
const FILTERED_CANDIDATES = 200;

export interface EngineDeps {
  config: Config;
  locations: Locations;
  /** Path of the search program's script. */
  program: string;
  /** Lists the paths of skills, instructions and memory, which are searched without being registered. */
  knowledge: () => Promise<string[]>;
  onProgress: ReportProgress;
}

/** Who is searching, an agent or the user, and with what access to files. */
export interface Searcher {
  folder: string;
  /** The folder that `~` expands to in the searcher's paths. */
  userHome: string;
  shell: Shell;
  isConfined: boolean;
  /** How this searcher can register a folder. Completes the hint "Register one with …". */
  registerHint: string;
  maxWaitMs?: number;
  signal?: AbortSignal;
}

export interface Query {
  query: string;
  mode: SearchMode;
  path?: string;
  glob?: string;
  /** `ignoreCase` and `context` are for the text mode. */
  ignoreCase?: boolean;
  context?: number;
}

/** Runs searches of every mode in one project, and manages the folders registered for indexing. */
export class SearchEngine {
  readonly #process: SearchProcess;
  readonly #registered: RegisteredFolders;

  constructor(private readonly deps: EngineDeps) {
    const { config, locations, program, onProgress } = deps;
    const { ignore, model_dir: named } = config.settings.search;
    const modelDir = named && resolve(locations.project, fromHome(named, locations.userHome));
    const setup = { home: locations.home, ignore, modelDir };
    this.#process = new SearchProcess({ program, env: config.toolEnv, setup, onProgress });
    this.#registered = new RegisteredFolders(locations);
  }

  /** Runs a query. Paths of hits inside the searcher's folder are relative to that folder. */
  async search(searcher: Searcher, written: Query): Promise<Findings> {
    const request = await withGlobOutOfPath(searcher, written);
    const { query, mode, path, glob, ignoreCase, context = 0 } = request;
    if (mode === 'text' ? query === '' : mode !== 'files' && mode !== 'symbols' && query.trim() === '')
      throw new MycoError('UsageInvalid', `The ${mode} mode needs a query.`, { hint: 'Say what to look for.' });
    const relativeTo = (folder: string, { hits, notes }: Findings): Findings => ({
      hits: hits.map((hit) => ({ ...hit, path: relativeIfInside(folder, hit.path) })),
      notes,
    });
    if (mode === 'indexed' || mode === 'semantic')
      return relativeTo(realPathOf(searcher.folder), await this.#rank(searcher, { ...request, mode }));

    const wanted = absolutePath(searcher, path);
    const suggest = path === undefined ? undefined : (): Promise<string> => this.#suggestFor(searcher, wanted);
    const target = await inspectTarget(searcher.shell, searcher.folder, wanted, suggest);
    const accepts = glob ? globFilter(glob, [target.folder, target.path]) : undefined;
    const tree = new FileTree(searcher.shell, target, { ignore: this.deps.config.settings.search.ignore, accepts });
    const found = await (mode === 'text'
      ? searchText(tree, { pattern: query, ignoreCase, context })
      : { files: searchFiles, symbols: searchSymbols }[mode](tree, query, this.#process.api, searcher.signal));
    if (glob && found.hits.length === 0 && (await tree.files()).items.length === 0)
      found.notes.push(
        `The glob ${glob} matches no file there, except any that are ignored. Write one as *.ts or src/**/*.{c,h}.`,
      );
    return relativeTo(target.folder, found);
  }

  folders({ folder }: Searcher): string[] {
    return new SearchScope(this.deps.locations, folder).foldersOf(this.#registered.list());
  }

  /** Registers a folder and indexes its text. Returns it, or the registered folder that already contains it. */
  async register(searcher: Searcher, path?: string): Promise<IndexSize & { folder: string }> {
    const target = await inspectTarget(searcher.shell, searcher.folder, absolutePath(searcher, path));
    if (target.isFile)
      throw new MycoError('UsageInvalid', `${target.path} is a file.`, { hint: 'Register its folder.' });
    const folder = realPathOf(target.path);
    this.#requireAccess(searcher, folder);
    const own = new SearchScope(this.deps.locations, searcher.folder).ownCopyOf(folder);
    const covering = this.folders(searcher).find((root) => isUnder(own, root)) ?? own;
    // Index before registering: a registered folder that is too large to index would fail every later search.
    const source = { path: covering, isKnowledge: false };
    const size = await this.#process.api.index({ source, embeds: false }, searcher.signal);
    this.#registered.add(folder);
    return { folder: covering, ...size };
  }

  embed(folder: string): Promise<IndexSize> {
    return this.#process.api.index({ source: { path: folder, isKnowledge: false }, embeds: true });
  }

  /** Unregisters the folders at or under `path`, and returns them. */
  async drop(searcher: Searcher, path?: string): Promise<string[]> {
    const folder = realPathOf(absolutePath(searcher, path));
    this.#requireAccess(searcher, folder);
    const dropped = this.#registered.list().filter((root) => isUnder(root, folder));
    if (dropped.length === 0) {
      const around = this.#registered.list().find((root) => isUnder(folder, root));
      throw new MycoError('UsageInvalid', `${folder} is not registered by itself.`, {
        hint: around ? `Drop ${around}, or add to \`search.ignore\`.` : 'List the folders that are.',
      });
    }
    for (const root of dropped) this.#registered.drop(root);
    if (this.#process.isRunning) await this.#process.api.forget({ folder });
    return dropped;
  }

  close(): Promise<void> {
    return this.#process.close();
  }

  /** Names the files and folders, among those that the searcher can list in its own folder, that are most like `wanted`. */
  async #suggestFor({ shell, folder }: Searcher, wanted: string): Promise<string> {
    const target = await inspectTarget(shell, folder, folder);
    const { items } = await new FileTree(shell, target, { ignore: this.deps.config.settings.search.ignore }).files();
    const paths = new Set(items);
    // A set's loop also visits what is added during it, and so climbs from each file to the top.
    for (const path of paths) if (path !== target.folder) paths.add(posix.dirname(path));
    return didYouMean(wanted, paths, target.folder);
  }

  /** Limits a sandboxed agent to the project's folders. Any other may contain files that its sandbox hides. */
  #requireAccess({ isConfined, folder: own }: Searcher, folder: string): void {
    const { project, userHome } = this.deps.locations;
    const isOwn = isUnder(folder, realPathOf(own)) || isUnder(folder, project);
    if (!isConfined || (isOwn && !isUnder(realPathOf(userHome), folder))) return;
    throw new MycoError('PermissionDenied', 'In a sandbox, you may register and drop only folders of the project.', {
      hint: 'The user can do it with `myco index`.',
    });
  }

  async #rank(
    searcher: Searcher,
    { query, mode, path, glob }: Query & { mode: 'indexed' | 'semantic' },
  ): Promise<Findings> {
    const { locations, knowledge } = this.deps;
    const { isConfined, registerHint, maxWaitMs, signal } = searcher;
    const scope = new SearchScope(locations, searcher.folder);
    const folders = scope.foldersOf(this.#registered.list());
    const knowledgePaths = (await knowledge()).filter((each) => existsSync(each));
    // Use the worktree's copy of a path if there is one. A worktree lacks git-ignored files, which memory may be.
    const ownOrShared = (each: string): string => (existsSync(scope.ownCopyOf(each)) ? scope.ownCopyOf(each) : each);
    const within = path === undefined ? '/' : realPathOf(ownOrShared(absolutePath(searcher, path)));
    const sources = [
      ...folders.map((folder) => ({ path: folder, isKnowledge: false })),
      ...knowledgePaths.map((each) => ({ path: realPathOf(ownOrShared(each)), isKnowledge: true })),
    ].filter((source) => isUnder(source.path, within) || isUnder(within, source.path));
    if (sources.length === 0) {
      const message = path === undefined ? 'No folder is registered.' : `${path} is not in a registered folder.`;
      throw new MycoError('UsageInvalid', message, { hint: `Register one with ${registerHint}.` });
    }

    const except = scope.worktree && !isUnder(scope.worktree, locations.project) ? locations.project : undefined;
    const limit = isConfined || glob ? FILTERED_CANDIDATES : MAX_PASSAGES;
    const ranked = await this.#process.api.rank({ mode, query, sources, within, except, limit, maxWaitMs }, signal);
    const trusted = knowledgePaths.filter((each) => scope.isTrustedPath(each)).map(realPathOf);
    const accepts = glob ? globFilter(glob, [realPathOf(searcher.folder), ...(path ? [within] : [])]) : undefined;
    const accepted = ranked.hits.filter((hit) => accepts?.(hit.path) ?? true);
    const hits = isConfined ? await readableBy(searcher, accepted, trusted) : accepted;

    const notes = [
      ranked.hits.length > 0 &&
        accepted.length === 0 &&
        !isConfined &&
        `The glob ${glob} matches none of the best passages.`,
      ranked.unembedded > 0 &&
        `${ranked.unembedded} of ${ranked.passages} passages are not embedded yet, and were not searched. Ask again later, or use the indexed mode.`,
      sources.every((source) => source.isKnowledge && !isUnder(within, source.path)) &&
        `Only skills, instructions and memory were searched. Register a folder with ${registerHint}.`,
    ];
    return {
      hits: hits.slice(0, MAX_PASSAGES).map((hit) => hitSchema.parse(hit)),
      notes: notes.filter((note) => note !== false),
    };
  }
}

/** Splits a `path` such as `src/*.ts` into a folder and a glob, unless a file or folder has that exact name. */
async function withGlobOutOfPath(searcher: Searcher, query: Query): Promise<Query> {
  const names = query.path?.split('/') ?? [];
  const first = names.findIndex((name) => /[*?{]/.test(name));
  if (first === -1) return query;
  const { shell, folder } = searcher;
  const args = [absolutePath(searcher, query.path)];
  if ((await shell({ script: '[ ! -e "$1" ] || echo exists', args, cwd: folder })).stdout) return query;
  if (query.glob) {
    const hint = 'Give a file or folder as the path, and all of the pattern as the glob.';
    throw new MycoError('UsageInvalid', `The path ${query.path} is a glob, and so is ${query.glob}.`, { hint });
  }
  return { ...query, path: [...names.slice(0, first), '.'].join('/'), glob: `./${names.slice(first).join('/')}` };
}

function absolutePath({ folder, userHome }: Searcher, path = '.'): string {
  return posix.resolve(folder, fromHome(path, userHome));
}

/**
 * Keeps the hits whose files the searcher can read itself, with the same bytes, since the index is built outside any
 * sandbox. Checking the path would not do: a symlink can change, and a sandbox has its own /tmp.
 */
async function readableBy({ shell }: Searcher, hits: PassageHit[], trusted: string[]): Promise<PassageHit[]> {
  const isTrusted = (path: string): boolean => trusted.some((each) => isUnder(path, each));
  const paths = [...new Set(hits.map(({ path }) => path))].filter((path) => !isTrusted(path));
  const digests = new Map<string, string>();
  const readable = (): PassageHit[] =>
    hits.filter(({ path, digest }) => isTrusted(path) || digests.get(path) === digest);
  for await (const files of readFiles(shell, paths)) {
    for (const { path, text } of files) digests.set(path, digestOf(text));
    if (readable().filter(({ path }) => !isTrusted(path)).length >= MAX_PASSAGES) break;
  }
  return readable();
}
