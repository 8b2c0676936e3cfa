import type { Command } from 'commander';
import { followPullRequest, type FollowOptions } from '../../src/index.ts';
import { positiveInteger, withAgentFlags, withSessionId, type SessionFlags } from '../flags.ts';
import { showRun } from '../show-run.ts';

type Flags = FollowOptions & SessionFlags;

export function addFollow(program: Command): void {
  const command = program
    .command('follow')
    .description(
      "turn the failed checks and review comments of a session's pull request into tasks, and push the result",
    )
    .argument('[id]', 'the same as --session')
    .option('--watch', 'go on until the pull request is merged or closed')
    .option('--session <id>', "an id or the start of one (default: this project's latest session)")
    .option('-j, --jobs <n>', 'how many agents work at once', positiveInteger);

  withAgentFlags(command).action(async (id: string | undefined, flags: Flags) => {
    const { json = false, ...options } = withSessionId(id, { ...program.opts<Flags>(), ...flags });
    await showRun((hooks) => followPullRequest({ ...options, ...hooks }), json, {});
  });
}
