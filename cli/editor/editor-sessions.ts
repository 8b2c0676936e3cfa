import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type * as acp from '@agentclientprotocol/sdk';
import { findSession, listSessions, MycoError } from '../../src/index.ts';
import type { ChatOptions, GivenMcpServers } from '../../src/internal.ts';
import { asWarning, printStderr, usageError } from '../output.ts';
import { oneLine } from '../tui/text.ts';
import { EditorSession } from './editor-session.ts';

type Place = Pick<acp.ResumeSessionRequest, 'cwd' | 'mcpServers'>;

/** The sessions that one editor has open. */
export class EditorSessions {
  readonly #open = new Map<string, EditorSession>();
  /** Sessions that are being opened or closed, which the end of the process must wait for. */
  readonly #changing = new Set<Promise<unknown>>();

  constructor(private readonly flags: ChatOptions) {}

  async create(request: acp.NewSessionRequest, editor: acp.AgentContext): Promise<acp.NewSessionResponse> {
    const session = await this.#add(async () => EditorSession.open(editor, this.#optionsFor(request)));
    // The editor can take no update until the response has told it the session's id.
    setImmediate(() => session.begin());
    return { sessionId: session.id, configOptions: session.configOptions };
  }

  async reopen(
    request: acp.ResumeSessionRequest,
    editor: acp.AgentContext,
    { replays }: { replays: boolean },
  ): Promise<acp.LoadSessionResponse> {
    const open = async (): Promise<EditorSession> => {
      // A session keeps the model and the effort that it had.
      const options = { ...this.#optionsFor(request), model: undefined, effort: undefined, session: request.sessionId };
      if ((await findSession(options)).id !== request.sessionId) throw notOpen(request.sessionId);
      return EditorSession.open(editor, options);
    };
    const session = this.#open.get(request.sessionId) ?? (await this.#add(open));
    if (replays) await session.replay();
    session.begin();
    return { configOptions: session.configOptions };
  }

  async list({ cwd }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
    const all = await listSessions(cwd ? { cwd: checkedFolder(cwd) } : { all: true });
    const chats = all.filter(({ kind, status, title }) => kind === 'conversation' && status !== 'unreadable' && title);
    return {
      sessions: chats.map(({ id, project, title }) => ({ sessionId: id, cwd: cwd ?? project, title: oneLine(title) })),
    };
  }

  get(id: string): EditorSession {
    const session = this.#open.get(id);
    if (!session) throw notOpen(id);
    return session;
  }

  cancel(id: string): void {
    this.#open.get(id)?.cancel();
  }

  async close(id: string): Promise<acp.CloseSessionResponse> {
    const session = this.get(id);
    this.#open.delete(id);
    await this.#track(session.close());
    return {};
  }

  async closeAll(): Promise<void> {
    await Promise.allSettled(this.#changing);
    await Promise.all([...this.#open.keys()].map((id) => this.close(id)));
  }

  #add(open: () => Promise<EditorSession>): Promise<EditorSession> {
    return this.#track(open().then((session) => (this.#open.set(session.id, session), session)));
  }

  #track<T>(change: Promise<T>): Promise<T> {
    this.#changing.add(change);
    return change.finally(() => this.#changing.delete(change));
  }

  #optionsFor({ cwd, mcpServers = [] }: Place): ChatOptions & { cwd: string } {
    return { ...this.flags, cwd: checkedFolder(cwd), mcpServers: Object.fromEntries(mcpServers.flatMap(serverEntry)) };
  }
}

function serverEntry(server: acp.McpServer): [string, GivenMcpServers[string]][] {
  const table = (pairs: acp.EnvVariable[]): Record<string, string> =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  if ('command' in server)
    return [[server.name, { command: server.command, args: server.args, env: table(server.env) }]];
  if (server.type === 'http') return [[server.name, { url: server.url, headers: table(server.headers) }]];
  printStderr(asWarning(`The MCP server "${oneLine(server.name)}" is ignored: myco speaks stdio and streamable HTTP.`));
  return [];
}

function checkedFolder(cwd: string): string {
  if (isAbsolute(cwd) && statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return cwd;
  throw usageError(`"${cwd}" is not the absolute path of a folder.`, 'Open a folder in the editor.');
}

function notOpen(id: string): MycoError {
  return new MycoError('SessionNotFound', `Session ${id} is not open.`, { hint: 'Load it, or start a new one.' });
}
