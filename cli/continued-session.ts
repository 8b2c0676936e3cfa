import { MycoError } from '../src/index.ts';
import { sessionsByLastUse } from '../src/internal.ts';
import { usageError } from './output.ts';

export interface ContinueFlags {
  continue?: boolean;
  /** True if `--resume` has no id. */
  resume?: string | true;
}

/**
 * The session that `--continue` or `--resume ID` names. `--continue` takes the last used conversation that is
 * not live, and when opening a chat prefers an earlier chat to a `-p` session.
 */
export async function continuedSession(flags: ContinueFlags, isChat: boolean): Promise<string | undefined> {
  if (flags.continue && flags.resume) throw usageError('Give --continue or --resume, not both.');
  if (!flags.continue) return flags.resume === true ? undefined : flags.resume;
  const conversations = (await sessionsByLastUse({})).filter(
    ({ kind, status }) => kind === 'conversation' && status !== 'live',
  );
  const last = conversations.find((each) => isChat && each.isChat) ?? conversations[0];
  if (last) return last.id;
  const hint = '`myco` starts one, and `myco attach` joins one that is open elsewhere.';
  throw new MycoError('SessionNotFound', 'This project has no conversation to continue.', { hint });
}
