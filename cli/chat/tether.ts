import { findSession, type Result } from '../../src/index.ts';
import { startChat, type ChatOptions, type ControlConnection } from '../../src/internal.ts';

/** The live session that the screen shows. */
export interface Tether {
  /** A `chat` and a `run` are this process's own. A `visit` is to another's. */
  kind: 'chat' | 'run' | 'visit';
  /** Such a run goes on when it is left. */
  isOnFleet?: boolean;
  id: string;
  control: ControlConnection;
  /** Stops it if it is this process's, and resolves with how it ended. */
  leave(): Promise<Result | undefined>;
}

export async function openChat(options: ChatOptions): Promise<Tether> {
  const stop = new AbortController();
  const { id, result } = await startChat({ ...options, signal: stop.signal });
  const leave = (): Promise<Result> => (stop.abort(), result);
  const control = await connectTo(id, options).catch((error: unknown) => leave().then(() => Promise.reject(error)));
  return { kind: 'chat', id, control, leave: () => leave().finally(() => control.close()) };
}

export async function visit(session: string | undefined): Promise<Tether> {
  const handle = await findSession({ session });
  const control = await handle.connect();
  return { kind: 'visit', id: handle.id, control, leave: async () => (control.close(), undefined) };
}

export async function connectTo(session: string, { cwd, env }: ChatOptions): Promise<ControlConnection> {
  return (await findSession({ session, cwd, env })).connect();
}
