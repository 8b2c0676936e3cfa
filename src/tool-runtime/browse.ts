import type { Settings } from '../config/schema.ts';
import type { Content } from '../core/messages.ts';
import type { BrowseRequest } from '../tools/host-tool-contract.ts';
import type { ExecEnvironment } from './environments.ts';

/** Has the agent's host read a page, so that the page sees that host's network and is confined by the agent's sandbox. */
export function browseFromHost(
  { api }: ExecEnvironment,
  { url, query = '', part = 1, scripts, screenshot = false, outputBytes }: BrowseRequest,
  { browse: settings }: Settings,
  signal?: AbortSignal,
): Promise<Content> {
  return api.browse(
    {
      url: url || settings.search_url.replaceAll('%s', encodeURIComponent(query)),
      backend: scripts || screenshot ? 'chromium' : settings.backend,
      screenshot,
      part,
      outputBytes,
      timeoutSeconds: settings.timeout_seconds,
    },
    signal,
  );
}
