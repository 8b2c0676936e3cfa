/* What myco knows about each external agent: a coding agent of the user's own, which it drives over the Agent Client Protocol. */
import type { AgentSettings, Settings } from './schema.ts';

/** Wherever a model can be named, `agent/NAME` names an external agent, and `agent/NAME/MODEL` one of its models too. */
export const AGENT_PREFIX = 'agent/';

/** Given to an agent as the address at which it renews its sign-in, so that it sends no such request. */
export const NO_RENEWAL_URL = 'about:blank';

export interface AgentProfile {
  name: string;
  /** The name that its makers give it. */
  title: string;
  /** The command that serves ACP on its standard input and output. */
  command: [string, ...string[]];
  /** The program that the user runs, and signs in with. `command` may be an adapter for it. */
  program?: string;
  /** The shell command that installs `command`. */
  install?: string;
  /** Variables to set for the agent. A value that starts with `~/` is a path on the agent's host. */
  env: Record<string, string>;
  /** Variables that the agent signs in with, which it gets although myco keeps them from every other command. */
  passEnv: string[];
  /** The agent's settings and sign-in files, which the sandbox would otherwise hide. It cannot change them, even inside `writable`. */
  readable: string[];
  /**
   * The folders in which it keeps its sessions. They are made if they are missing. In any path, `{folder}` is the folder that
   * it works in, with a dash for each character that is no letter or digit.
   */
  writable: string[];
  /** Files that it must rewrite, such as a sign-in that it renews. */
  writableFiles: string[];
  /** Prefixes of the paths, such as locks, that the agent must create in its read-only folder. They need not outlast the agent. */
  creatable?: string[];
  /** The hosts of its provider, which it reaches beside those that `sandbox.network` lists. */
  hosts?: string[];
  /** Builds the ACP `_meta` that tells the agent's session to stop once it has spent `usd`. */
  budgetMeta?: (usd: number) => Record<string, unknown>;
  /** The mode in which it asks myco for permission, and leaves confinement to myco's sandbox. */
  mode?: string;
  /** Replaces `mode` where myco has no sandbox. */
  modeWithoutSandbox?: string;
  /** Whether the agent reports its cost. Undefined if that is not known until it has worked. */
  reportsCost?: boolean;
  /** Set if the cost that it reports starts from zero in each process, where the protocol has one total for a session. */
  forgetsCost?: boolean;
  /** The memory that the agent's own processes take, without the commands that it runs. */
  memoryMb: number;
}

const UNKNOWN_AGENT = { env: {}, passEnv: [], readable: [], writable: [], writableFiles: [], memoryMb: 500 };

const BUILT_IN_AGENTS: AgentProfile[] = [
  {
    name: 'claude',
    title: 'Claude Code',
    command: ['claude-agent-acp'],
    program: 'claude',
    install: 'npm install -g @agentclientprotocol/claude-agent-acp',
    env: { DISABLE_AUTOUPDATER: '1' },
    passEnv: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'CLAUDE_CODE_OAUTH_TOKEN'],
    readable: ['~/.claude', '~/.claude.json', '~/.claude/projects/{folder}/memory'],
    writable: ['~/.claude/projects/{folder}'],
    writableFiles: ['~/.claude/.credentials.json', '~/Library/Keychains'],
    creatable: ['~/.claude/.oauth_refresh.lock', '~/.claude/.storage-write.lock'],
    hosts: ['api.anthropic.com:443', 'console.anthropic.com:443', 'platform.claude.com:443'],
    budgetMeta: (maxBudgetUsd) => ({ claudeCode: { options: { maxBudgetUsd } } }),
    mode: 'default',
    reportsCost: true,
    forgetsCost: true,
    memoryMb: 250,
  },
  {
    name: 'codex',
    title: 'Codex',
    command: ['codex-acp'],
    program: 'codex',
    install: 'npm install -g @agentclientprotocol/codex-acp',
    env: {
      NO_BROWSER: '1',
      CODEX_SQLITE_HOME: '~/.codex/myco-state',
      // Codex must not renew its sign-in: that spends the old one, and saving the new one would fail in its read-only folder.
      CODEX_REFRESH_TOKEN_URL_OVERRIDE: NO_RENEWAL_URL,
    },
    passEnv: ['OPENAI_API_KEY', 'CODEX_API_KEY'],
    readable: ['~/.codex'],
    writable: ['~/.codex/sessions', '~/.codex/thread-writer-locks', '~/.codex/myco-state'],
    writableFiles: ['~/.codex/installation_id'],
    creatable: ['~/.codex/installation_id'],
    hosts: ['api.openai.com:443', 'chatgpt.com:443'],
    // Codex's own sandbox cannot start inside myco's.
    mode: 'agent-full-access',
    modeWithoutSandbox: 'workspace-write',
    reportsCost: false,
    memoryMb: 250,
  },
  {
    ...UNKNOWN_AGENT,
    name: 'opencode',
    title: 'OpenCode',
    command: ['opencode', 'acp'],
    program: 'opencode',
    install: 'npm install -g opencode-ai',
    env: { OPENCODE_DISABLE_AUTOUPDATE: '1', OPENCODE_CONFIG_CONTENT: '{"snapshot":false}' },
    // OpenCode runs the programs in `bin`, and git in the repositories in `snapshot`, so both stay read-only.
    readable: ['~/.config/opencode', '~/.local/share/opencode/bin', '~/.local/share/opencode/snapshot'],
    writable: ['~/.local/share/opencode', '~/.local/state/opencode'],
    creatable: ['~/.config/opencode/.gitignore'],
    reportsCost: true,
  },
  {
    ...UNKNOWN_AGENT,
    name: 'gemini',
    title: 'Gemini CLI',
    command: ['gemini', '--acp'],
    program: 'gemini',
    install: 'npm install -g @google/gemini-cli',
    passEnv: ['GEMINI_API_KEY', 'GOOGLE_API_KEY'],
    readable: ['~/.gemini', '~/.gemini/tmp/bin'],
    // Gemini keeps its sessions in `tmp`, beside other projects' memories. So `tmp` is not writable, and on Linux no session is kept.
    creatable: ['~/.gemini/projects.json', '~/.gemini/tmp', '~/.gemini/history'],
    writableFiles: ['~/.gemini/oauth_creds.json'],
    hosts: ['generativelanguage.googleapis.com:443', 'cloudcode-pa.googleapis.com:443', 'oauth2.googleapis.com:443'],
    reportsCost: false,
    memoryMb: 350,
  },
];

export const BUILT_IN_AGENT_NAMES = BUILT_IN_AGENTS.map(({ name }) => name);

/** The built-in profiles and the user's own, by name. A table with the name of a built-in profile adds to that profile. */
export function agentProfiles({ agents }: Settings): Map<string, AgentProfile> {
  const profiles = new Map(BUILT_IN_AGENTS.map((profile) => [profile.name, profile]));
  for (const [name, table] of Object.entries(agents)) {
    const base =
      profiles.get(name) ?? (table.command && { ...UNKNOWN_AGENT, name, title: name, command: table.command });
    if (base) profiles.set(name, withSettings(base, table));
  }
  return profiles;
}

function withSettings(base: AgentProfile, table: AgentSettings): AgentProfile {
  return {
    ...base,
    command: table.command ?? base.command,
    install: table.command ? undefined : base.install,
    env: { ...base.env, ...table.env },
    passEnv: [...base.passEnv, ...table.pass_env],
    readable: [...base.readable, ...table.readable],
    writable: [...base.writable, ...table.writable],
    hosts: [...(base.hosts ?? []), ...table.hosts],
    mode: table.mode ?? base.mode,
    modeWithoutSandbox: table.mode ?? base.modeWithoutSandbox,
    reportsCost: table.reports_cost ?? base.reportsCost,
  };
}
