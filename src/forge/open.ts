import type { Config } from '../config/config.ts';
import { redactor } from '../core/secrets.ts';
import { ForgeApi, type ApiOptions } from './api.ts';
import type { Forge, ForgeTarget } from './forge.ts';
import { ghTransport } from './gh-transport.ts';
import { Gitea } from './gitea.ts';
import { giteaTransport } from './gitea-transport.ts';
import { GitHub } from './github.ts';
import { forgeSettingsFor } from './remote-url.ts';

/** The API of a target's forge, or undefined if myco only pushes to it. Nothing is sent until a method is called. */
export function openForge(target: ForgeTarget, config: Config, options: ApiOptions = {}): Forge | undefined {
  const { kind, site } = target;
  if (!site || (kind !== 'github' && kind !== 'gitea')) return undefined;
  const env = { ...config.toolEnv, ...config.forgeEnv };
  const { api_url: apiUrl, token_env: variable } = forgeSettingsFor(new URL(site).hostname, config.settings.forge);
  const redact = redactor(config.secrets);
  if (kind === 'github') {
    const token = variable && env[variable];
    const transport = ghTransport(site, token ? { ...env, GH_TOKEN: token, GH_ENTERPRISE_TOKEN: token } : env);
    return new GitHub(new ForgeApi(transport, redact, options), target);
  }
  // A session may be resumed after `api_url` has been set to another forge.
  const root = apiUrl?.startsWith(site) ? apiUrl : `${site}/api/v1`;
  const transport = giteaTransport(site, root, variable ? [variable] : ['GITEA_TOKEN', 'FORGEJO_TOKEN'], env);
  return new Gitea(new ForgeApi(transport, redact, options), target);
}
