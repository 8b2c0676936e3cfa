import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { MycoError } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import type { Host } from '../hosts/host.ts';
import type { GitTemplate } from './worktree/git-template.ts';
import { Git } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import { presentIn, transferCommits, type RepoOnHost } from '../git/transfer.ts';

/**
 * A bare repository on a remote host, from which the worktrees there borrow objects. It
 * is kept between sessions, so that each commit is sent only once.
 */
export class RemoteRepoCache {
  readonly #fetches = new Semaphore();
  readonly #fetched = new Set<string>();

  private constructor(
    private readonly cache: RepoOnHost,
    private readonly source: Repository,
    private readonly label: string,
    private readonly template: GitTemplate,
  ) {}

  /** Opens or creates the cache on `host`. A hash of `scratch`, the workspace's folder, names the ref that keeps its latest commit there. */
  static async open(host: Host, source: Repository, template: GitTemplate, scratch: string): Promise<RemoteRepoCache> {
    const { api, name } = host;
    const { mirror: folder } = await host.layout();
    if ((await source.git.list(['ls-files', '-z', '--', ':(attr:filter=lfs)'])).length > 0) {
      const hint = 'Run the tasks of this repository on this machine.';
      const message = `The content of Git LFS files cannot travel to ${name} and back.`;
      throw new MycoError('RepositoryUnfit', message, { hint });
    }
    const init = ['init', '--quiet', '--bare', '--template=', `--object-format=${template.objectFormat}`, folder];
    const git = new Git(api, folder, { GIT_DIR: folder });
    await new Git(api, '/').run(init).catch(async (error: MycoError) => {
      if (error.code === 'ToolExecutionFailed')
        throw new MycoError('RepositoryUnfit', `${name}: ${error.message}`, { hint: 'Install git there.' });
      // Another workspace may have been creating the cache at the same moment.
      if (error.code !== 'GitFailed' || !(await git.succeeds(['rev-parse', '--git-dir']))) throw error;
    });
    const label = createHash('sha256').update(scratch).digest('hex').slice(0, 16);
    return new RemoteRepoCache({ host, git }, source, label, template);
  }

  get objects(): string {
    return posix.join(this.cache.git.folder, 'objects');
  }

  fetch(commit: string): Promise<void> {
    return this.#fetches.run(async () => {
      if (this.#fetched.has(commit)) return;
      const { cache, source, label } = this;
      const { api, folder } = cache.git;
      const { shallow = '' } = this.template.files;
      const shallowFile = { path: posix.join(folder, 'shallow') };
      const isFirst = this.#fetched.size === 0;
      const refCommits = isFirst ? [...new Set(this.template.refs.values())] : [];
      // If the user's shallow clone has been deepened, the cached commits have history that the cache lacks.
      const hasOtherDepth = isFirst && ((await api.readFile(shallowFile)) ?? '') !== shallow;
      const wanted = [...new Set([commit, ...refCommits])];
      if (hasOtherDepth || (await presentIn(cache.git, wanted)).length < wanted.length) {
        const tips = hasOtherDepth ? [] : await cache.git.lines(['for-each-ref', '--format=%(objectname)']);
        const except = await presentIn(source.git, tips);
        await transferCommits(source, cache, { commit, except, also: refCommits, outbox: source.outbox });
        if (hasOtherDepth) await (shallow ? api.writeFile({ ...shallowFile, text: shallow }) : api.remove(shallowFile));
        const refs = [[label, commit], ...refCommits.map((id) => [id, id])];
        const stdin = refs.map(([ref, id]) => `update refs/held/${ref} ${id}\n`).join('');
        await cache.git.attempt(['update-ref', '--stdin'], { stdin });
      }
      this.#fetched.add(commit);
    });
  }
}
