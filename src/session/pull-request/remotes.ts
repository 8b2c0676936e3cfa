/* What a session reaches its pull request through: git, the two branches, and the forge. */
import type { Forge } from '../../forge/forge.ts';
import { openForge } from '../../forge/open.ts';
import { withholdForgeTokens } from '../../forge/tokens.ts';
import { Git } from '../../git/git.ts';
import { gitWithoutHost } from '../../git/in-process-git.ts';
import { RemoteBranch } from '../../git/remote-branch.ts';
import type { PullRequestSpec } from '../../rollout/pull-request-records.ts';
import type { Preflight } from '../preflight.ts';
import type { Session } from '../session.ts';

export interface Remotes {
  git: Git;
  head: RemoteBranch;
  base: RemoteBranch;
  /** Undefined if myco only pushes to it. */
  forge: Forge | undefined;
}

/** Takes the forge's tokens out of what workers and gates inherit. It must run before the session's host starts. */
export function keepTokensFromWorkers({ config, locations }: Preflight): Promise<void> {
  return withholdForgeTokens(config, gitWithoutHost(locations.project, config.toolEnv));
}

export function remotesOf({ target, branch }: PullRequestSpec, git: Git, { config, warn }: Preflight): Remotes {
  const signedIn = git.with(config.forgeEnv);
  return {
    git,
    head: new RemoteBranch(signedIn, target.head.remote, branch, 'push'),
    base: new RemoteBranch(signedIn, target.base.remote, target.base.branch, 'fetch'),
    forge: openForge(target, config, { warn }),
  };
}

/** The local host runs git outside any sandbox and with no terminal, so that nothing can wait at a prompt. */
export function remotesInSession(spec: PullRequestSpec, { hostPool, preflight }: Session): Remotes {
  return remotesOf(spec, new Git(hostPool.local.api, preflight.locations.project), preflight);
}
