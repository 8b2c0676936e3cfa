import { locate } from '../config/locations.ts';
import { replay } from '../rollout/replay.ts';
import { SessionState } from '../rollout/state.ts';
import { withControl } from './control.ts';
import { findSession } from './directory.ts';
import type { Surroundings } from './options.ts';
import { treeOf, type Tree } from './views.ts';

export interface SessionQuery extends Surroundings {
  /** An id, or the start of one. The default is this project's live session, or else its latest. */
  session?: string;
}

/** The agents of a session: from the session itself while it is live, and from its rollout afterwards. */
export async function readTree({ cwd = process.cwd(), env = process.env, session }: SessionQuery = {}): Promise<Tree> {
  const { id, folder } = await findSession(locate(cwd, env), session);
  const live = await withControl(folder, (control) => control.tree());
  if (live) return live;
  const state = new SessionState();
  for await (const record of replay(folder)) state.apply(record);
  return treeOf(id, state, false, state.lastTime);
}
