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

/** Names each credential that was sent. */
function keyHint(provider: Provider, status: number | undefined): string {
  const { name, keyVariable, headers, credentialHeaders, cloud } = provider;
  const inHeaders = credentialHeaders.map(({ name: header, variables }) => {
    const source = variables.length > 0 ? ` (from ${variables.join(' and ')})` : '';
    return `the header ${header} of [providers.${name}]${source}`;
  });
  const sent = [...(keyVariable && isKeySent(provider) ? [`the key in ${keyVariable}`] : []), ...inHeaders].join(
    ', and ',
  );
  const isSignedByCloud = cloud && !keyVariable && !headers.authorization;
  if (sent && !isSignedByCloud)
    return status === 403 ? `Check that ${sent} is valid, and may use this model.` : `Check ${sent}.`;
  if (cloud) return CLOUD_SIGN_IN[cloud.name];
  if (Object.keys(headers).length > 0) return `Check \`headers\` under [providers.${name}].`;
  return `Set \`api_key_env\` under [providers.${name}] to the variable that holds its key.`;
}

/** Whether the API key is sent, which it is unless the user's `headers` replace each header for it. Anthropic's SDK uses two. */
function isKeySent({ protocol, cloud, headers, quirks: { keyHeader = 'authorization' } }: Provider): boolean {
  const carriers = protocol === 'messages' && !cloud ? [keyHeader, 'x-api-key'] : [keyHeader];
  return carriers.some((header) => !(header in headers));
}

function addressSetting({ name, baseUrlVariable }: Provider): string {
  return baseUrlVariable ?? `\`base_url\` under [providers.${name}]`;
}

export function connectionHint(provider: Provider, cause: unknown): string | undefined {
  const setting = addressSetting(provider);
  if (codeOf(cause)?.includes('CERT')) return undefined;
  if (codeOf(cause) === 'ECONNREFUSED')
    return `Nothing listens at that address. Start the server, or change ${setting}.`;
  return `That host cannot be reached. Check the network, and ${setting}.`;
}

/** The hint for a redirect, or for a success that is no stream. `status` is set only for an HTTP failure. */
export function wrongAnswerHint(
  provider: Provider,
  status: number | undefined,
  contentType: string,
): string | undefined {
  const check = `Check that ${addressSetting(provider)} is the address of the API`;
  const signIn = `${check}, and that no proxy or network wants you to sign in first.`;
  if (status)
    return status >= 300 && status < 400
      ? `It answered with a redirect, which myco does not follow. ${signIn}`
      : undefined;
  if (/html/i.test(contentType)) return `It answered with a web page, not a model's reply. ${signIn}`;
  return /json/i.test(contentType)
    ? `It answered with JSON, not a stream. ${check}, and that it can stream.`
    : undefined;
}
