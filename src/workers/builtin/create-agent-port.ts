/* Adds what only myco's own loop needs to the port that every worker has: model requests, tools and context updates. */
import type { AgentPort } from '../../actors/agent-port-contract.ts';
import { paragraphs } from '../../core/text.ts';
import type { Requests } from '../../limits/requests.ts';
import type { ContextUpdater } from '../../tool-runtime/context-updates.ts';
import { createExtensionApi, type ExtensionDeps } from '../../tool-runtime/extensions.ts';
import type { HostTools } from '../../tool-runtime/host-tools.ts';
import type { DelegationApi } from '../../tools/delegation-contract.ts';
import type { WorkerAgent, WorkerPort } from '../worker.ts';

const NEVER = new AbortController().signal;

export interface AgentPortDeps extends ExtensionDeps {
  contextUpdater: ContextUpdater;
  hostTools: HostTools;
  requests: Requests;
  delegationApi: (agent: WorkerAgent) => DelegationApi;
  /** Lists the agent's folder, working children, jobs and scratchpad. */
  describeSituation: (agent: WorkerAgent) => string;
}

export function createAgentPort(agent: WorkerAgent, port: WorkerPort, deps: AgentPortDeps): AgentPort {
  const { rollout, hostTools, requests, contextUpdater } = deps;
  return {
    ...port,
    record(entry) {
      const recorded = port.record(entry);
      if (entry.type === 'reply' || entry.type === 'summarised') requests.settle(agent);
      return recorded;
    },
    readMail: ({ finishing, heard, touched }) =>
      port.readMail({ finishing, preface: () => contextUpdater.updateFor(agent, heard, touched) }),
    admitRequest: (request, signal = NEVER) => requests.admit(agent, request, signal),
    reportRequest: async (status) => requests.report(agent, status),
    keepsTrying: (givenUp, signal = NEVER) => requests.keepsTrying(agent, givenUp, signal),
    giveUpRequest: (error, signal = NEVER) => requests.giveUp(agent, error, signal),
    warn: async (message) => rollout.warnOnce(message),
    async situation() {
      const { words, ownWords, heard } = await contextUpdater.updateFor(agent, {}, []);
      return { words: paragraphs(words, ownWords, deps.describeSituation(agent)), heard };
    },
    ...hostTools.apiFor(agent),
    ...createExtensionApi(agent, deps),
    ...deps.delegationApi(agent),
  };
}
