import type { Config } from '../config/config.ts';
import { MycoError } from '../core/errors.ts';

/**
 * The error for when no model is chosen, and none of `keyVariables`, which would each choose one, is set. It names the
 * providers that are set up but have no default model.
 */
export function noModelError({ providers, settings }: Config, keyVariables: string[]): MycoError {
  const choices = [...providers.values()].flatMap(({ name, apiKey, keyVariable, cloud }) => {
    const hasCloudAccess = cloud?.name === 'bedrock' ? cloud.keys : cloud?.project;
    const isSetUp = apiKey || hasCloudAccess || (name in settings.providers && !keyVariable);
    return isSetUp ? `\`--model ${name}/${name === 'azure' ? 'DEPLOYMENT' : 'MODEL'}\`` : [];
  });
  const setKey = `one of ${keyVariables.join(', ')}`;
  if (choices.length > 0) {
    const hint = `Name one with ${choices.join(' or ')}, or as \`model\` in the config; or set ${setKey}.`;
    return new MycoError('ConfigInvalid', 'No model is chosen.', { hint });
  }
  return new MycoError('ConfigInvalid', 'No model is chosen, and no key is set.', {
    hint: `Set ${setKey}; or name a local model, as in \`--model ollama/qwen3-coder\`. \`myco demo\` needs neither.`,
  });
}
