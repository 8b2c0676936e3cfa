import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { expect, onTestFinished } from 'vitest';
import { faultsInFrames, type Frame } from './acp-frames.ts';
import { MYCO, type Project } from './project.ts';

type Update<Type> = Extract<acp.SessionUpdate, { sessionUpdate: Type }>;

/** The SDK's client, on the built `myco acp`. myco starts outside the project, as an editor may start it. */
export async function startEditor(project: Project, env: NodeJS.ProcessEnv = {}) {
  const child = spawn(process.execPath, [MYCO, 'acp'], { cwd: project.out, env: { ...project.env, ...env } });
  const closed = once(child, 'close');
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stderr.resume();
  const lines: string[] = [];
  const received: acp.SessionNotification[] = [];
  createInterface(child.stdout).on('line', (line) => {
    lines.push(line);
    const { method, params } = JSON.parse(line) as Frame;
    if (method === 'session/update') received.push(params as acp.SessionNotification);
  });
  const output = new WritableStream<Uint8Array>({
    write(bytes) {
      lines.push(Buffer.from(bytes).toString());
      child.stdin.write(bytes);
    },
  });

  const questions: { request: acp.RequestPermissionRequest; signal: AbortSignal; choose(kind: string): void }[] = [];
  const { agent } = acp
    .client({ name: 'test' })
    .onNotification('session/update', () => undefined)
    .onRequest(
      'session/request_permission',
      ({ params: request, signal }) =>
        new Promise((resolve) => {
          const choose = (kind: string) => {
            const { optionId } = request.options.find((option) => option.kind === kind)!;
            resolve({ outcome: { outcome: 'selected', optionId } });
          };
          questions.push({ request, signal, choose });
        }),
    )
    .connect(acp.ndJsonStream(output, Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>));
  await agent.request('initialize', { protocolVersion: 1, clientCapabilities: {} });

  const session = (sessionId: string) => {
    const updates = <Type extends acp.SessionUpdate['sessionUpdate']>(...types: Type[]) =>
      received
        .filter((each) => each.sessionId === sessionId && types.includes(each.update.sessionUpdate as Type))
        .map(({ update }) => update as Update<Type>);
    return {
      sessionId,
      updates,
      prompt: (text: string, ...more: acp.ContentBlock[]) =>
        agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }, ...more] }),
      text: (type: 'agent_message_chunk' | 'agent_thought_chunk' | 'user_message_chunk' = 'agent_message_chunk') =>
        updates(type)
          .map(({ content }) => (content.type === 'text' ? content.text : `<${content.type}>`))
          .join(''),
      /** Each tool call with its updates applied. */
      calls: () =>
        updates('tool_call').map(
          (call) =>
            Object.assign(
              {},
              call,
              ...updates('tool_call_update').filter((each) => each.toolCallId === call.toolCallId),
            ) as acp.ToolCall,
        ),
    };
  };

  return {
    agent,
    lines,
    session,
    open: async (request: Partial<acp.NewSessionRequest> = {}) =>
      session((await agent.request('session/new', { cwd: project.dir, mcpServers: [], ...request })).sessionId),
    async question(index: number) {
      await expect.poll(() => questions.length).toBeGreaterThan(index);
      return questions[index]!;
    },
    /** Closes stdin, and checks that myco exits and that every frame was valid. */
    async quit() {
      child.stdin.end();
      expect(await closed).toEqual([0, null]);
      expect(faultsInFrames(lines.map((line) => JSON.parse(line) as Frame))).toEqual([]);
    },
  };
}
