/* What to tell the user about a failed request. Where the cause is not known, there is no hint. */
import type { Provider } from '../../config/providers.ts';
import { codeOf } from '../../core/errors.ts';
import type { Model } from '../model.ts';
import type { Meaning } from './error-wordings.ts';

const CLOUD_SIGN_IN = {
  bedrock: 'Sign in to AWS as a user who may invoke this model: set AWS_PROFILE, or AWS_BEARER_TOKEN_BEDROCK.',
  vertex: 'Run `gcloud auth application-default login` as a user who may use this model, or set VERTEX_ACCESS_TOKEN.',
};

export function hintOfMeaning(
  { code, hint }: Meaning,
  model: Model,
  provider: Provider,
  status?: number,
): string | undefined {
  if (hint) return hint.replace(/PROVIDER|MODEL/, (name) => (name === 'MODEL' ? model.name : provider.name));
  return code === 'AuthenticationFailed' ? keyHint(provider, status) : undefined;
}

function keyHint({ name, keyVariable, headers, cloud }: Provider, status: number | undefined): string {
  if (keyVariable && status === 403) return `Check that the key in ${keyVariable} is valid, and may use this model.`;
  if (keyVariable) return `Check the key in ${keyVariable}.`;
  if (cloud) return CLOUD_SIGN_IN[cloud.name];
  if (Object.keys(headers).length > 0) return `Check \`headers\` under [providers.${name}].`;
  return `Set \`api_key_env\` under [providers.${name}] to the variable that holds its key.`;
}

export function connectionHint({ name, baseUrlVariable }: Provider, cause: unknown): string | undefined {
  const setting = baseUrlVariable ?? `\`base_url\` under [providers.${name}]`;
  if (codeOf(cause)?.includes('CERT')) return undefined;
  if (codeOf(cause) === 'ECONNREFUSED')
    return `Nothing listens at that address. Start the server, or change ${setting}.`;
  return `That host cannot be reached. Check the network, and ${setting}.`;
}
