import { AGENT_PREFIX, type AgentProfile } from './agent-profiles.ts';
import type { Config } from './config.ts';

/** What a flag, an option or a task's fields choose. Beside `agent`, `model` is that agent's own name for a model. */
export interface WorkerChoice {
  agent?: string;
  model?: string;
}

/** The one name that stands for a choice: `agent/NAME`, `agent/NAME/MODEL`, or the model as it is. */
export function chosenModel({ agent, model }: WorkerChoice): string | undefined {
  if (agent === undefined) return model;
  const name = agent.startsWith(AGENT_PREFIX) ? agent : AGENT_PREFIX + agent;
  return model ? `${name}/${model}` : name;
}

/** The agent in `NAME`, `agent/NAME` or `agent/NAME/MODEL`. */
export function agentNameIn(written: string): string {
  const [name = ''] = written.slice(written.startsWith(AGENT_PREFIX) ? AGENT_PREFIX.length : 0).split('/');
  return name;
}

/** The profile that a model's name stands for, if it is a known agent's. `gemini/ID` is a provider's model, and no agent. */
export function profileNamedBy(model: string, { agents }: Config): AgentProfile | undefined {
  return agents.get(model.startsWith(AGENT_PREFIX) ? agentNameIn(model) : model);
}
