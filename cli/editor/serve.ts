/* `myco acp`: serves the Agent Client Protocol on stdio, so that myco is an agent in an editor. */
import { Readable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import manifest from '../../package.json' with { type: 'json' };
import type { ChatOptions } from '../../src/internal.ts';
import { STOP_SIGNALS } from '../exit-codes.ts';
import { EditorSessions } from './editor-sessions.ts';
import { asProtocolError } from './protocol-errors.ts';

const INTRODUCTION: acp.InitializeResponse = {
  protocolVersion: acp.PROTOCOL_VERSION,
  agentInfo: { name: 'myco', version: manifest.version },
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    mcpCapabilities: { http: true },
    sessionCapabilities: { list: {}, resume: {}, close: {} },
  },
  // Keys come from the environment, so there is nothing to sign in to.
  authMethods: [],
};

/** Resolves once the editor has closed stdin, or a signal has come, and every session has stopped. */
export async function serveEditor(flags: ChatOptions): Promise<void> {
  const sessions = new EditorSessions(flags);
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  const connection = acp
    .agent({ name: 'myco' })
    .onRequest('initialize', () => INTRODUCTION)
    .onRequest('session/new', ({ params, client }) => answer(() => sessions.create(params, client)))
    .onRequest('session/load', ({ params, client }) => answer(() => sessions.reopen(params, client, { replays: true })))
    .onRequest('session/resume', ({ params, client }) =>
      answer(() => sessions.reopen(params, client, { replays: false })),
    )
    .onRequest('session/list', ({ params }) => answer(() => sessions.list(params)))
    .onRequest('session/close', ({ params }) => answer(() => sessions.close(params.sessionId)))
    .onRequest('session/prompt', ({ params }) => answer(() => sessions.get(params.sessionId).prompt(params.prompt)))
    .onRequest('session/set_config_option', ({ params }) =>
      answer(() => sessions.get(params.sessionId).configure(params)),
    )
    .onNotification('session/cancel', ({ params }) => sessions.cancel(params.sessionId))
    .connect(acp.ndJsonStream(takeStdout(), input));

  for (const signal of STOP_SIGNALS) process.once(signal, () => connection.close());
  await connection.closed;
  process.stdin.destroy();
  await sessions.closeAll();
}

async function answer<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw asProtocolError(error);
  }
}

/** Keeps stdout for frames. Whatever else is written there, such as the log of a provider's SDK, goes to stderr. */
function takeStdout(): WritableStream<Uint8Array> {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new WritableStream({
    write: (frame) => new Promise((resolve, reject) => write(frame, (error) => (error ? reject(error) : resolve()))),
  });
}
