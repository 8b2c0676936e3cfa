import type { Config } from '../config/config.ts';
import { presenceHere } from '../config/installed-agents.ts';
import { NoModel, NoModelOrKey, type MycoError } from '../core/errors.ts';

/**
 * The error for when no model is chosen, and none of `keyVariables`, which would each choose one, is set. It names the
 * providers that are set up but have no default model, and an external agent that the user has.
 */
export function noModelError(config: Config, keyVariables: string[]): MycoError {
  const { providers, settings } = config;
  const offer = offerOfAgent(config);
  const choices = [...providers.values()].flatMap(({ name, apiKey, keyVariable, cloud }) => {
    const hasCloudAccess = cloud?.name === 'bedrock' ? cloud.keys : cloud?.project;
    const isSetUp = apiKey || hasCloudAccess || (name in settings.providers && !keyVariable);
    return isSetUp ? `\`--model ${name}/${name === 'azure' ? 'DEPLOYMENT' : 'MODEL'}\`` : [];
  });
  const setKey = `one of ${keyVariables.join(', ')}`;
  if (choices.length > 0) {
    const hint = `Name one with ${choices.join(' or ')}, or as \`model\` in the config; or set ${setKey}.${offer}`;
    return new NoModel('ConfigInvalid', 'No model is chosen.', { hint });
  }
  return new NoModelOrKey('ConfigInvalid', 'No model is chosen, and no key is set.', {
    hint: `Set ${setKey}; or name a local model, as in \`--model ollama/qwen3-coder\`. \`myco demo\` needs neither.${offer}`,
  });
}

/** A sentence on how to use an agent that is on this machine, with a space before it. Empty if there is none. */
function offerOfAgent(config: Config): string {
  const profiles = [...config.agents.values()];
  const ready = profiles.find((profile) => presenceHere(profile, config) === 'installed');
  const found = ready ?? profiles.find((profile) => profile.install && presenceHere(profile, config) === 'no-adapter');
  if (!found) return '';
  const first = ready ? '' : `\`${found.install}\`, and then `;
  return ` You have ${found.title}, which can run a plan instead: ${first}\`myco orchestrate PLAN --agent ${found.name}\`.`;
}
