/* Points myco and each of its peers at the scripted model. */
import { join, resolve } from 'node:path';
import type { Home } from './home.ts';
import type { Launch } from './measure.ts';

export const MYCO = resolve('dist/myco.js');
/** Claude Code, and the adapters by which myco drives it and Codex. They are those of the tests, and `bench/run` installs them. */
export const AGENT_PACKAGES = join(process.env.AGENTS_FOLDER ?? '', 'node_modules');
/** Models that the installed agents know, since an agent chooses its prompt and its tools by the model. */
export const CLAUDE_MODEL = 'claude-sonnet-5-5';
export const CODEX_MODEL = 'gpt-6.2-sol';

/** Sets a program up to use the model at `url`, with up to `width` children at once, and gives the way to run a prompt. */
type Contender = (home: Home, url: string, width: number) => (prompt: string) => Launch;

export type Myco = (...args: string[]) => Launch;

const peerFile = (name: string): string => resolve('bench/peers', name);

/** Whatever `config` does not set is the default. */
export function setUpMyco(home: Home, url: string, config = ''): Myco {
  const provider = `providers.lab = { protocol = "messages", base_url = "${url}" }`;
  home.write(
    '.myco/config.toml',
    `model = "lab/scripted"\n${provider}\nmodels."lab/scripted".context_window = 1000000\n${config}\n`,
  );
  return (...args) => home.launch([process.execPath, MYCO, ...args]);
}

export function setUpCodex(home: Home, url: string, more: Record<string, unknown>): void {
  const features = ['plugins', 'remote_plugin', 'apps', 'daemon_updates', 'api_key_model_discovery'];
  const off = ['check_for_update_on_startup', 'analytics.enabled', 'feedback.enabled'];
  const settings = {
    ...Object.fromEntries([...off, ...features.map((name) => `features.${name}`)].map((key) => [key, false])),
    model_provider: 'lab',
    'model_providers.lab.name': 'lab',
    'model_providers.lab.base_url': `${url}/v1`,
    web_search: 'disabled',
    ...more,
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
  home.write('.codex/config.toml', lines.join(''));
}

/** Returns the variables that Claude Code needs. */
export function setUpClaude(home: Home, url: string, settings: object = {}): NodeJS.ProcessEnv {
  home.write('.claude/settings.json', { model: CLAUDE_MODEL, ...settings });
  home.write('.claude.json', {});
  return {
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: 'none',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    // With Anthropic's own address, it sends most tools only on demand.
    ENABLE_TOOL_SEARCH: 'true',
  };
}

const myco =
  (config: string): Contender =>
  (home, url, width) => {
    const limits = width > 1 ? `limits = { concurrency = ${width}, agents = ${width} }` : '';
    const launch = setUpMyco(home, url, `${config}\n${limits}`);
    return (prompt) => launch('-p', prompt);
  };

const library =
  (file: string): Contender =>
  (home, url) =>
  (prompt) =>
    home.launch([process.execPath, peerFile(file), url, prompt]);

/** Each program but `myco unconfined`, the libraries and Pi has its sandbox on. */
export const CONTENDERS = {
  myco: myco(''),
  'myco unconfined': myco('sandbox.mode = "off"'),
  floor: library('floor.mjs'),
  agents: library('agents.mjs'),
  langgraph: library('langgraph.mjs'),
  claude(home, url, width) {
    const env = {
      ...setUpClaude(home, url, {
        sandbox: { enabled: true, failIfUnavailable: true, allowUnsandboxedCommands: false },
      }),
      CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY: String(width),
      CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS: String(width),
    };
    const binary = join(AGENT_PACKAGES, '@anthropic-ai/claude-agent-sdk-linux-x64/claude');
    return (prompt) =>
      home.launch([binary, '--allowedTools=Bash,Edit', '--permission-mode=default', '-p', prompt], env);
  },
  codex(home, url, width) {
    setUpCodex(home, url, {
      model: 'scripted',
      approval_policy: 'never',
      sandbox_mode: 'workspace-write',
      // The throwaway home is in /tmp, which would be writable.
      'sandbox_workspace_write.exclude_slash_tmp': true,
      'agents.max_threads': width,
    });
    // Its own binary, which is quicker than its launcher.
    const binary = peerFile('node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex');
    return (prompt) => home.launch([binary, 'exec', prompt]);
  },
  pi(home, url) {
    home.write('.pi/agent/models.json', {
      providers: { lab: { api: 'anthropic-messages', baseUrl: url, apiKey: 'none', models: [{ id: 'scripted' }] } },
    });
    const argv = [process.execPath, peerFile('node_modules/.bin/pi'), '--provider', 'lab', '--model', 'scripted', '-p'];
    return (prompt) =>
      home.launch([...argv, prompt], { PI_OFFLINE: '1', PI_TELEMETRY: '0', PI_SKIP_VERSION_CHECK: '1' });
  },
} satisfies Record<string, Contender>;

export type Name = keyof typeof CONTENDERS;
