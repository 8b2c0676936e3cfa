import type { ErrorInfo } from '../core/errors.ts';
import type { Site } from './checks.ts';
import { Worktree, type Project } from './worktree.ts';

/** A command, and on whose behalf it runs. */
export interface Gate {
  command: string;
  site: Omit<Site, 'folder'>;
}

/** A commit, with its tree, which is all that a gate's verdict depends on. */
export interface Candidate {
  commit: string;
  tree: string;
}

/** A checkout that no worker has touched, so that a gate which passes here does not lean on a worker's ignored files. */
export class ProvingGround {
  #worktree: Worktree | undefined;
  readonly #passed = new Set<string>();
  /** Kept only while one batch is bisected, since a gate may fail by chance. */
  readonly #failed = new Map<string, ErrorInfo>();

  constructor(
    private readonly project: Project,
    private readonly folder: string,
    private readonly branch: string,
  ) {}

  /** Runs `setup` if it is due, and those gates whose verdict on that tree is not known. Resolves with the first failure. */
  async prove(
    candidate: Candidate,
    gates: Gate[],
    site: Gate['site'],
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    const due = gates.filter((gate) => !this.#passed.has(keyOf(candidate, gate)));
    const known = due.map((gate) => this.#failed.get(keyOf(candidate, gate))).find(Boolean);
    if (known) return known;
    if (due.length === 0 && (gates.length > 0 || !this.project.rules.setup)) return undefined;

    // It is kept only if nothing is thrown, since a git that was killed in it may have left it in any state.
    let worktree = this.#worktree;
    this.#worktree = undefined;
    await worktree?.reset(candidate.commit);
    worktree ??= await Worktree.create(this.project, this.folder, this.branch, candidate.commit);
    let error = await worktree.setUp(site, signal);
    for (const gate of due) {
      if (error) break;
      error = await this.project.checks.gate([gate.command], { ...gate.site, folder: this.folder }, signal);
      if (error) this.#failed.set(keyOf(candidate, gate), error);
      else this.#passed.add(keyOf(candidate, gate));
    }
    this.#worktree = worktree;
    return error;
  }

  /** For gates that have passed on that tree somewhere as good as here. */
  trust(candidate: Candidate, gates: Gate[]): void {
    for (const gate of gates) this.#passed.add(keyOf(candidate, gate));
  }

  forgetFailures(): void {
    this.#failed.clear();
  }

  /** What `setup` and the gates make by themselves. */
  async ignoredPaths(): Promise<string[]> {
    return (await this.#worktree?.ignoredPaths()) ?? [];
  }

  remove(): Promise<void> {
    return this.project.repository.git.host.remove({ path: this.folder });
  }
}

/** A command that asks which task it is run for is a different gate for each. */
export function isPerTask(command: string): boolean {
  return command.includes('MYCO_TASK');
}

function keyOf({ tree }: Candidate, { command, site }: Gate): string {
  return [tree, command, isPerTask(command) ? site.task : ''].join('\0');
}
