/* `myco search` and `myco index`, which run outside any session. */
import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import { asCallError, type ErrorInfo } from '../core/errors.ts';
import { SearchEngine, type Query, type Searcher } from '../search/engine.ts';
import type { Findings } from '../search/findings.ts';
import { localShell } from '../search/live/shell.ts';
import type { IndexSize, ReportProgress } from '../search/protocol.ts';
import { defaultSearchRoots } from '../session/default-search-roots.ts';
import type { Surroundings } from '../session/options.ts';
import { SEARCH_PROGRAM } from '../session/program-paths.ts';

export interface IndexOptions extends Surroundings {
  /** The default is the working folder. */
  path?: string;
  onProgress?: ReportProgress;
}

export interface Registration extends IndexSize {
  /** The folder that was asked for, or the registered folder that contains it. */
  folder: string;
  /** Why the folder could not be embedded, which leaves it ready only for the indexed mode. */
  notEmbedded: ErrorInfo | null;
}

/** Searches as an agent does, with the user's rights. A semantic search waits until all that it covers is embedded. */
export function search(options: IndexOptions & Query): Promise<Findings> {
  return withEngine(options, (engine, user) => engine.search(user, options));
}

export function listIndexed(): Promise<string[]> {
  return withEngine({}, async (engine, user) => engine.folders(user));
}

/** Registers a folder and indexes it. If the embedding runtime is installed, also fetches the model and embeds the folder. */
export function addToIndex(options: IndexOptions): Promise<Registration> {
  return withEngine(options, async (engine, user) => {
    const registered = await engine.register(user, options.path);
    const notEmbedded = await engine.embed(registered.folder).then(
      () => null,
      (error: unknown) => asCallError(error).toJSON(),
    );
    return { ...registered, notEmbedded };
  });
}

/** Drops the registered folders at or under a path, and returns them. Their vectors stay in the cache. */
export function dropFromIndex(options: IndexOptions): Promise<string[]> {
  return withEngine(options, (engine, user) => engine.drop(user, options.path));
}

async function withEngine<T>(
  options: IndexOptions,
  work: (engine: SearchEngine, user: Searcher) => Promise<T>,
): Promise<T> {
  const { cwd = process.cwd(), env = process.env, onProgress = () => undefined } = options;
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, {});
  const engine = new SearchEngine({
    config,
    locations,
    program: SEARCH_PROGRAM,
    knowledge: () => defaultSearchRoots(locations, config),
    onProgress,
  });
  try {
    return await work(engine, {
      folder: locations.cwd,
      userHome: locations.userHome,
      shell: localShell(config.toolEnv),
      isConfined: false,
      registerHint: '`myco index add FOLDER`',
    });
  } catch (error) {
    throw asCallError(error);
  } finally {
    await engine.close();
  }
}
