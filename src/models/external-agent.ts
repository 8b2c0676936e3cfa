/* An external agent stands wherever a model does, so that plans, reviews, retries and resumes need not tell them apart. */
import { AGENT_PREFIX } from '../config/agent-profiles.ts';
import type { Config } from '../config/config.ts';
import { MycoError } from '../core/errors.ts';
import { EFFORTS } from '../core/messages.ts';
import type { Model } from './model.ts';

/** The `Model` for `agent/NAME` or `agent/NAME/MODEL`, or for the bare name of an agent. Undefined for any other name. */
export function resolveExternalAgent(written: string, { agents, providers, settings }: Config): Model | undefined {
  const name = agents.has(written) ? AGENT_PREFIX + written : written;
  if (!name.startsWith(AGENT_PREFIX)) return undefined;
  const id = name.slice(AGENT_PREFIX.length);
  const [agent = '', ...model] = id.split('/');
  const profile = agents.get(agent);
  if (!profile && providers.has('agent')) return undefined;
  if (!profile) {
    const problem =
      agent in settings.agents ? `[agents.${agent}] has no command.` : `There is no agent called "${agent}".`;
    const hint = `Use one of ${[...agents.keys()].join(', ')}; or put its \`command\` under [agents.${agent}] in the config.`;
    throw new MycoError('ConfigInvalid', problem, { hint });
  }
  if (settings.sandbox.network === false && settings.sandbox.mode !== 'off') {
    const message = `${profile.title} calls its model from inside the sandbox, and \`sandbox.network\` is false.`;
    throw new MycoError('ConfigInvalid', message, { hint: "Allow the network, or use myco's own workers." });
  }
  return {
    name,
    id,
    provider: null,
    externalAgent: { profile, model: model.join('/') || undefined },
    contextWindow: undefined,
    maxOutputTokens: undefined,
    thinking: { by: 'effort', levels: EFFORTS },
    pricing: undefined,
  };
}

/** The error for a budget on an agent that does not say what it spends. */
export function uncountedBudget(title: string): MycoError {
  return new MycoError('ConfigInvalid', `A budget cannot be kept on ${title}, because it reports no cost.`, {
    hint: 'Run it with no budget; for `resume` or `retry`, pass --drop-budget. `timeout` and `limits.turns` still bound each task.',
  });
}
