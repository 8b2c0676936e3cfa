import { rm } from 'node:fs/promises';
import { addMcpServers } from '../config/given-mcp-servers.ts';
import { onAbort } from '../core/abort.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { History } from '../rollout/history.ts';
import { checkOptions, type ChatOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import { startRoot, resolveRootSetup } from './prompt.ts';
import { reopenSession } from './resume.ts';
import type { Run } from './run.ts';
import type { Session, Work } from './session.ts';
import { describeGaps } from './set-up-notices.ts';
import { startSession } from './start.ts';

/** Starts or continues a session whose root waits for the user between turns, until `signal` aborts. An empty chat is deleted. */
export async function startChat({ signal, ...options }: ChatOptions): Promise<Run> {
  checkOptions(options);
  const interrupt = new AbortController();
  const chatOptions = { attended: true, ...options, isChat: true, signal: interrupt.signal };
  let isEmpty = (): boolean => false;

  const prepare = async (session: Session): Promise<Work> => {
    const { supervisor, rollout, stopped } = session;
    const setup = await resolveRootSetup(session);
    session.hooks.byClear.starts = options.followsClear === true;
    const gaps = describeGaps(session.preflight.config.setUp);
    if (gaps) session.preflight.warn(gaps);
    isEmpty = () => rollout.state.agents.size <= 1 && !rollout.state.agents.get(ROOT)?.isAssigned;
    return async () => {
      if (options.renewTools && supervisor.registry.has(ROOT))
        supervisor.respawn({ address: ROOT, role: setup.role, model: setup.model, priority: Infinity });
      const started = startRoot(session, setup, undefined);
      const root = supervisor.registry.get(ROOT);
      supervisor.update(root, { isChatRoot: true });
      if (!rollout.state.agent(ROOT).isAssigned) supervisor.recordState(ROOT, 'idle');
      await started;
      await new Promise<void>((resolve) => [signal, stopped].map((either) => onAbort(either, resolve)));
      session.hooks.byClear.ends = signal?.reason === 'clear';
      if (isEmpty()) session.hooks.mute();
      // Leaving in the middle of work is a stop like any other, and can be resumed.
      if (root.assignment || root.assignedBelow > 0) interrupt.abort();
      await supervisor.finish();
      const { outcome } = rollout.state.agent(ROOT);
      const text = outcome?.status === 'done' ? outcome.summary : '';
      return { status: 'done', text, landed: false, resumable: false };
    };
  };

  const run = await (options.session === undefined
    ? startNew(chatOptions, prepare)
    : reopenSession(chatOptions, prepare, { check: refuseIfNoChat, mcpServers: options.mcpServers }));
  return { ...run, result: run.result.finally(() => isEmpty() && rm(run.folder, { recursive: true, force: true })) };
}

async function startNew(options: ChatOptions, prepare: (session: Session) => Promise<Work>): Promise<Run> {
  const preflight = new Preflight(options);
  addMcpServers(preflight.config, options.mcpServers);
  await preflight.conversationModel();
  return startSession(preflight, options, { title: '' }, prepare);
}

function refuseIfNoChat({ header: { id, plan, draft } }: History): void {
  if (plan === undefined && draft === undefined) return;
  throw new MycoError('UsageInvalid', `Session ${id} is not a conversation.`, {
    hint: `\`myco resume ${id}\` goes on with it.`,
  });
}
