/* Opens a Messages stream through the SDK that the provider needs. Those of the clouds are optional, and load only when used. */
import Anthropic from '@anthropic-ai/sdk';
import type { ClientOptions as VertexOptions } from '@anthropic-ai/vertex-sdk';
import type { Provider } from '../../config/providers.ts';
import type { AdapterCall } from '../model.ts';
import { clientCache, clientOptions, requestOptions } from './http.ts';
import { messagesRequest } from './messages-request.ts';

interface MessagesClient {
  messages: Pick<Anthropic['messages'], 'create'>;
}

const clients = clientCache(createClient);

export async function openMessageStream(call: AdapterCall): Promise<AsyncIterable<unknown>> {
  const { model, provider, request } = call;
  try {
    return await (await clients.get(provider)).messages.create(messagesRequest(model, request), requestOptions(call));
  } catch (error) {
    // Drop a cloud's client after a failure, since it looks for credentials only once, and the user may yet sign in.
    if (provider.cloud) clients.forget(provider);
    throw error;
  }
}

async function createClient(provider: Provider): Promise<MessagesClient> {
  const { cloud, baseUrl } = provider;
  const { apiKey, ...shared } = clientOptions(provider, 'anthropic');
  const options = { ...shared, baseURL: baseUrl.replace(/\/v1$/, ''), streamIdleTimeout: null };
  switch (cloud?.name) {
    case undefined:
      return new Anthropic({ ...options, apiKey });
    case 'bedrock': {
      const { AnthropicBedrock } = await import('@anthropic-ai/bedrock-sdk');
      const regional = { ...options, awsRegion: cloud.region, apiKey: provider.apiKey ?? null };
      return cloud.keys ? new AnthropicBedrock({ ...regional, ...cloud.keys }) : new AnthropicBedrock(regional);
    }
    case 'vertex': {
      const { AnthropicVertex } = await import('@anthropic-ai/vertex-sdk');
      // The request already carries a given token, so the SDK must not go looking for Google's default credentials.
      const signedIn = { getRequestHeaders: async () => new Headers() } as VertexOptions['authClient'];
      const authClient = provider.apiKey || provider.headers.authorization ? signedIn : undefined;
      return new AnthropicVertex({
        ...options,
        baseURL: baseUrl,
        region: cloud.region,
        projectId: cloud.project,
        authClient,
      });
    }
  }
}
