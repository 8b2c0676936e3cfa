import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Launch } from './measure.ts';

export const MYCO = resolve('dist/myco.js');

/** A throwaway home, with a repository in it. It has no key, and no variable of the user's. */
export class Home {
  readonly folder = mkdtempSync(join(tmpdir(), 'myco-bench-'));
  readonly cwd = join(this.folder, 'project');
  readonly env = { PATH: process.env.PATH, HOME: this.folder, TMPDIR: this.folder, SHELL: '/bin/bash' };

  constructor(files: Record<string, string> = {}) {
    for (const [name, content] of Object.entries({ 'README.md': '', ...files }))
      this.write(join('project', name), content);
    this.write('.gitconfig', '[user]\nname = myco\nemail = myco@myco.invalid\n');
    execFileSync('sh', ['-c', 'git init -qb main && git add . && git commit -qm Start && git gc -q'], {
      cwd: this.cwd,
      env: this.env,
    });
  }

  write(name: string, content: string | object): void {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }

  launch(argv: string[], env: NodeJS.ProcessEnv = {}): Launch {
    return { argv, cwd: this.cwd, env: { ...this.env, ...env } };
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 20 });
  }
}

/** Sets a program up to use the model at `url`, with up to `width` children at once, and gives the way to run a prompt. */
export type Contender = (home: Home, url: string, width: number) => (prompt: string) => Launch;

const peerFile = (name: string): string => resolve('bench/peers', name);

export function setUpMyco(home: Home, url: string, config = 'sandbox.mode = "off"'): (...args: string[]) => Launch {
  const provider = `providers.lab = { protocol = "messages", base_url = "${url}" }`;
  home.write(
    '.myco/config.toml',
    `model = "lab/scripted"\n${provider}\nmodels."lab/scripted".context_window = 1000000\n${config}\n`,
  );
  return (...args) => home.launch([process.execPath, MYCO, ...args]);
}

const library =
  (file: string): Contender =>
  (home, url) =>
  (prompt) =>
    home.launch([process.execPath, peerFile(file), url, prompt]);

/* Codex runs without its sandbox, and so myco does too. */
export const CONTENDERS = {
  myco(home, url, width) {
    const myco = setUpMyco(home, url, `sandbox.mode = "off"\nlimits = { concurrency = ${width}, agents = 10000 }`);
    return (prompt) => myco('-p', prompt);
  },
  'myco sandboxed'(home, url, width) {
    const myco = setUpMyco(home, url, `sandbox.mode = "on"\nlimits.concurrency = ${width}`);
    return (prompt) => myco('-p', prompt);
  },
  floor: library('floor.mjs'),
  agents: library('agents.mjs'),
  langgraph: library('langgraph.mjs'),
  codex(home, url, width) {
    const off = [
      'check_for_update_on_startup',
      'analytics.enabled',
      'feedback.enabled',
      ...['plugins', 'remote_plugin', 'apps', 'daemon_updates', 'api_key_model_discovery'].map(
        (name) => `features.${name}`,
      ),
    ];
    const settings = {
      ...Object.fromEntries(off.map((key) => [key, false])),
      model: 'scripted',
      model_provider: 'lab',
      'model_providers.lab.name': 'lab',
      'model_providers.lab.base_url': `${url}/v1`,
      approval_policy: 'never',
      sandbox_mode: 'danger-full-access',
      web_search: 'disabled',
      'agents.max_threads': width,
    };
    home.write(
      '.codex/config.toml',
      Object.entries(settings)
        .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
        .join(''),
    );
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
