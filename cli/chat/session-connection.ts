import { findSession, type Result, type Run } from '../../src/index.ts';
import { startChat, type ChatOptions, type ControlConnection } from '../../src/internal.ts';

/** A connection to the live session that the screen shows. */
export interface SessionConnection {
  /** This process runs a `chat` or a `run`. Another process runs an `attached` session. */
  kind: 'chat' | 'run' | 'attached';
  /** A run on a fleet keeps going after the user leaves. */
  isOnFleet?: boolean;
  id: string;
  control: ControlConnection;
  /** Disconnects. A session of this process is stopped too, and the promise resolves with its result. */
  leave(reason?: 'clear'): Promise<Result | undefined>;
}

export interface OwnChat extends SessionConnection {
  run: Run;
}

export async function openChat(options: ChatOptions): Promise<OwnChat> {
  const stop = new AbortController();
  const run = await startChat({ ...options, signal: stop.signal });
  const { id, result } = run;
  const leave = (reason?: 'clear'): Promise<Result> => (stop.abort(reason), result);
  const control = await connectTo(id, options).catch((error: unknown) => leave().then(() => Promise.reject(error)));
  return { kind: 'chat', id, run, control, leave: (reason) => leave(reason).finally(() => control.close()) };
}

export async function connectToExisting(session: string | undefined): Promise<SessionConnection> {
  const handle = await findSession({ session });
  const control = await handle.connect();
  return { kind: 'attached', id: handle.id, control, leave: async () => (control.close(), undefined) };
}

export async function connectTo(session: string, { cwd, env }: ChatOptions): Promise<ControlConnection> {
  return (await findSession({ session, cwd, env })).connect();
}
