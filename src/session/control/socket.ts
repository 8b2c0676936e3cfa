import { rm, symlink } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import { MycoError } from '../../core/errors.ts';
import { contentSchema, EFFORTS } from '../../core/messages.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { client, serve, type Api } from '../../core/rpc.ts';
import { listenIn, tryConnect } from '../../core/sockets.ts';
import { usageSchema } from '../../core/usage.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import { uncommittedChangesSchema } from '../../git/uncommitted-changes.ts';
import { contextUseSchema } from './context-use.ts';
import { mcpStateSchema } from './mcp-states.ts';
import { spendingSchema } from './spending.ts';
import { viewQuerySchema, viewUpdateSchema } from './view-update.ts';
import { treeSchema } from './views.ts';

const SOCKET = 'control.sock';
const ANSWER_MS = 30_000;
const LAST_ANSWER_MS = 1000;

/** What another process may ask of a live session. */
const controlContract = {
  tree: { params: z.void(), result: treeSchema },
  /** Sends a message to an agent. The result lists the agents that will read the message. */
  steer: {
    params: z.object({
      agent: z.string(),
      text: z.string(),
      interrupt: z.boolean(),
      attachments: contentSchema.optional(),
    }),
    result: z.array(z.string()),
  },
  /** Takes back the user's last message to an agent. Gives its text, or null if the agent has read it. */
  withdraw: { params: z.object({ agent: z.string() }), result: z.string().nullable() },
  /** `pause` and `cancel` give the full address of `agent`. */
  pause: { params: z.object({ agent: z.string(), paused: z.boolean() }), result: z.string() },
  cancel: { params: z.object({ agent: z.string() }), result: z.string() },
  /** Opens failed tasks of the session's plan again. Gives the ids of all that it has opened. */
  retry: {
    params: z
      .object({
        tasks: z.array(z.string()),
        prompt: z.string(),
        model: z.string(),
        effort: z.enum(EFFORTS),
        fresh: z.boolean(),
      })
      .partial(),
    result: z.array(z.string()),
  },
  /** A viewer's poll. */
  glance: { params: viewQuerySchema, result: viewUpdateSchema },
  /** What differs from HEAD in the folder that an agent works in. */
  changes: { params: z.object({ agent: z.string() }), result: uncommittedChangesSchema },
  /** Cuts off what an agent is doing. The root of a chat then waits for the user, and any other agent goes on. */
  interrupt: { params: z.object({ agent: z.string() }), result: z.void() },
  compact: { params: z.object({ agent: z.string(), focus: z.string().optional() }), result: z.void() },
  retitle: { params: z.object({ title: z.string().min(1) }), result: z.void() },
  /** `retune` (change the model or effort), `shell` and `orchestrate` are only for a chat. */
  retune: { params: z.object({ model: z.string().optional(), effort: z.enum(EFFORTS).optional() }), result: z.void() },
  shell: { params: z.object({ command: z.string() }), result: z.object({ words: z.string(), isError: z.boolean() }) },
  orchestrate: { params: z.object({ plan: z.string() }), result: z.string() },
  /** Adds the usage of the session `draft`, which drafted a plan for this chat, to the chat's cost and budget. */
  chargeDraft: { params: z.object({ draft: z.string(), usage: usageSchema }), result: z.void() },
  /** Starts a reviewer of a branch or a range, or else of the uncommitted changes, in a chat. */
  review: {
    params: z.object({ target: z.string().optional() }),
    result: z.object({ reviewer: z.string(), subject: z.string() }),
  },
  contextUse: { params: z.object({ agent: z.string() }), result: contextUseSchema },
  spending: { params: z.void(), result: z.array(spendingSchema) },
  mcpStates: { params: z.void(), result: z.array(mcpStateSchema) },
  /** `prompts` lists the MCP servers' prompts as commands. `completePrompt` gives completions for the last word of such a command. */
  prompts: {
    params: z.void(),
    result: z.array(z.object({ name: z.string(), argument: z.string(), description: z.string() })),
  },
  completePrompt: { params: z.object({ line: z.string() }), result: z.array(z.string()) },
  /** Answers one approval request, or with no id all that are waiting. Gives the ids that were answered. */
  answer: {
    params: z.object({
      id: z.string().optional(),
      allowed: z.boolean(),
      reason: z.string().optional(),
      always: z.boolean().optional(),
    }),
    result: z.array(z.string()),
  },
};
export type Control = Api<typeof controlContract>;

/** Serves `control` on the session's control socket. The caller must hold the session's lock. Resolves with a function that stops serving. */
export async function serveControl(sessionFolder: string, control: Control): Promise<() => Promise<void>> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    const { peer, ended } = createFrameLink(socket, socket, serve(controlContract, control));
    void ended.then((reason) => {
      peer.close(new MycoError('Cancelled', reason));
      sockets.delete(socket);
      socket.destroy();
    });
  });

  const usual = join(sessionFolder, SOCKET);
  await rm(usual, { force: true });
  const listener = await listenIn(sessionFolder, SOCKET, server);
  if (listener.isElsewhere) await symlink(listener.path, usual);

  return async () => {
    // The sockets stay open for a moment, because the cancel that stopped the session has yet to be answered.
    for (const socket of sockets) {
      socket.unref();
      setTimeout(() => socket.end(), LAST_ANSWER_MS).unref();
    }
    await listener.close();
    await rm(usual, { force: true });
  };
}

/** Runs `use` against the session if it is live, and resolves with undefined if it is not, or ends meanwhile. */
export async function withControl<T>(
  sessionFolder: string,
  use: (control: Control) => Promise<T>,
): Promise<T | undefined> {
  const socket = await tryConnect(join(sessionFolder, SOCKET));
  if (typeof socket === 'string') return undefined;
  const { peer, ended } = createFrameLink(socket, socket, serve({}, {}));
  const hint = 'Its process may be stopped or overloaded. Try again.';
  const timer = new WakingTimer(ANSWER_MS, () =>
    peer.close(new MycoError('SessionNotFound', 'The session does not answer.', { hint })),
  );
  try {
    return await Promise.race([use(client(controlContract, peer.call)), ended.then(() => undefined)]);
  } finally {
    timer.clear();
    socket.destroy();
  }
}

/** A lasting link to a live session, for a viewer. Its calls fail with `SessionNotFound` once the session has ended. */
export interface ControlConnection extends Control {
  close(): void;
}

export async function connectControl(sessionFolder: string): Promise<ControlConnection | undefined> {
  const socket = await tryConnect(join(sessionFolder, SOCKET));
  if (typeof socket === 'string') return undefined;
  const { peer, ended } = createFrameLink(socket, socket, serve({}, {}));
  void ended.then(() =>
    peer.close(new MycoError('SessionNotFound', 'The session has ended.', { hint: '`myco resume` goes on with it.' })),
  );
  return { ...client(controlContract, peer.call), close: () => void socket.destroy() };
}

export async function isLive(sessionFolder: string): Promise<boolean> {
  const socket = await tryConnect(join(sessionFolder, SOCKET));
  if (typeof socket !== 'string') socket.destroy();
  return typeof socket !== 'string';
}

export function notRunning(session: string): never {
  const hint = '`myco tree` shows how it ended, and `myco resume` goes on with it.';
  throw new MycoError('SessionNotFound', `Session ${session} is not running.`, { hint });
}
