import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { MycoError } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import type { Host } from '../hosts/host.ts';
import type { GitTemplate } from './worktree/git-template.ts';
import { Git } from '../git/git.ts';
import { presentIn, transferCommits, type RepoOnHost } from '../git/transfer.ts';

/**
 * The project's history on a machine that does not have the project, for the worktrees there to borrow from. It is kept between
 * sessions, so that each commit travels once.
 */
export class RemoteRepoCache {
  readonly #turns = new Semaphore();
  readonly #held = new Set<string>();

  private constructor(
    private readonly own: RepoOnHost,
    private readonly source: RepoOnHost & { outbox: string },
    private readonly label: string,
    private readonly template: GitTemplate,
  ) {}

  /** `scratch` tells this workspace from all others. */
  static async open(
    host: Host,
    source: RepoOnHost & { outbox: string },
    template: GitTemplate,
    scratch: string,
  ): Promise<RemoteRepoCache> {
    const { api, name } = host;
    const { mirror: folder } = await host.layout();
    if ((await source.git.list(['ls-files', '-z', '--', ':(attr:filter=lfs)'])).length > 0) {
      const hint = 'Run the tasks of this repository on this machine.';
      throw new MycoError('RepositoryUnfit', `The content of Git LFS files cannot travel to ${name} and back.`, {
        hint,
      });
    }
    const init = ['init', '--quiet', '--bare', '--template=', `--object-format=${template.objectFormat}`, folder];
    const git = new Git(api, folder, { GIT_DIR: folder });
    await new Git(api, '/').run(init).catch(async (error: MycoError) => {
      if (error.code === 'ToolExecutionFailed')
        throw new MycoError('RepositoryUnfit', `${name}: ${error.message}`, { hint: 'Install git there.' });
      // Another workspace may have been making it at the same moment.
      if (error.code !== 'GitFailed' || !(await git.succeeds(['rev-parse', '--git-dir']))) throw error;
    });
    const label = createHash('sha256').update(scratch).digest('hex').slice(0, 16);
    return new RemoteRepoCache({ host, git }, source, label, template);
  }

  get objects(): string {
    return posix.join(this.own.git.folder, 'objects');
  }

  fetch(commit: string): Promise<void> {
    return this.#turns.run(async () => {
      if (this.#held.has(commit)) return;
      const { own, source, label } = this;
      const { api, folder } = own.git;
      const { shallow = '' } = this.template.files;
      const shallowFile = { path: posix.join(folder, 'shallow') };
      const isFirst = this.#held.size === 0;
      const named = isFirst ? [...new Set(this.template.refs.values())] : [];
      // A shallow clone that has been deepened has history behind the commits that the mirror holds.
      const hasOtherDepth = isFirst && ((await api.readFile(shallowFile)) ?? '') !== shallow;
      const wanted = [...new Set([commit, ...named])];
      if (hasOtherDepth || (await presentIn(own.git, wanted)).length < wanted.length) {
        const tips = hasOtherDepth ? '' : await own.git.run(['for-each-ref', '--format=%(objectname)']);
        const except = await presentIn(source.git, tips.split('\n').filter(Boolean));
        await transferCommits(source, own, { commit, except, also: named, label, outbox: source.outbox });
        if (hasOtherDepth) await (shallow ? api.writeFile({ ...shallowFile, text: shallow }) : api.remove(shallowFile));
        const refs = [[label, commit], ...named.map((id) => [id, id])];
        await own.git.attempt(['update-ref', '--stdin'], {
          stdin: refs.map(([ref, id]) => `update refs/held/${ref} ${id}\n`).join(''),
        });
      }
      this.#held.add(commit);
    });
  }
}
