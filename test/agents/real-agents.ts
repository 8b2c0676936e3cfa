/* Points the real Claude Code and Codex at the strict server, and says each step of a script in their own tools. */
import { join } from 'node:path';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { Project, type ProjectOptions } from '../support/project.ts';
import { call, calls, says, type Step } from '../support/replies.ts';
import { writeFiles, type Files } from '../support/scratch.ts';

export interface RealAgent {
  name: string;
  /** Its settings and its sign-in, from the home folder. */
  settings: string;
  signIn: string;
  shell(command: string): Reply;
  /** Creates a file of one line with its own tool for that. */
  create(path: string, line: string): Reply;
  report(input?: object): Reply;
  /** What its provider answers when a subscription is spent until `resetsAt`, in seconds since the epoch. */
  limit(resetsAt: number): Reply;
}

const DONE = { status: 'done', summary: 'Did it.' };
const LIMIT = 'anthropic-ratelimit-unified';

export const CLAUDE: RealAgent = {
  name: 'claude',
  settings: '.claude/settings.json',
  signIn: '.claude/.credentials.json',
  shell: (command) => calls(call('Bash', { command })),
  create: (path, line) => calls(call('Write', { file_path: path, content: `${line}\n` })),
  report: (input = DONE) => calls(call('mcp__myco__report', input)),
  limit: (resetsAt) => ({
    http: {
      status: 429,
      headers: {
        [`${LIMIT}-status`]: 'rejected',
        [`${LIMIT}-reset`]: String(resetsAt),
        [`${LIMIT}-representative-claim`]: 'five_hour',
        'x-should-retry': 'false',
      },
    },
  }),
};

export const CODEX: RealAgent = {
  name: 'codex',
  settings: '.codex/config.toml',
  signIn: '.codex/auth.json',
  shell: (cmd) => calls(call('exec_command', { cmd, login: false, yield_time_ms: 30_000 })),
  create: (path, line) =>
    CODEX.shell(`apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch\nEND`),
  report: (input = DONE) => calls({ ...call('report', input), namespace: 'mcp__myco' }),
  limit: (resetsAt) => ({
    http: { status: 429, body: { error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at: resetsAt } } },
  }),
};

function homeFiles(url: string): Files {
  const token = { accessToken: 'dummy', refreshToken: 'dummy', expiresAt: Date.now() + 86_400_000 };
  return {
    [CLAUDE.settings]: '{}',
    [CLAUDE.signIn]: JSON.stringify({
      claudeAiOauth: { ...token, scopes: ['user:inference'], subscriptionType: 'max' },
    }),
    '.claude.json': '{}',
    '.claude/projects/other/memory/MEMORY.md': '',
    '.claude/session-env/other/hook.sh': '',
    '.claude/shell-snapshots/other.sh': '',
    '.claude/sessions/other': '',
    [CODEX.settings]: `model = "scripted"
model_provider = "lab"
web_search = "disabled"
features = { plugins = false, apps = false }
[model_providers.lab]
name = "lab"
base_url = "${url}/v1"
requires_openai_auth = true
request_max_retries = 0
stream_max_retries = 0`,
    [CODEX.signIn]: JSON.stringify({ OPENAI_API_KEY: 'dummy' }),
    '.codex/state_5.sqlite': '',
    '.codex/tmp/arg0/other': '',
    '.codex/shell_snapshots/other.sh': '',
    '.codex/skills/other/notes.md': '',
  };
}

/**
 * An agent does not say which task a request is for, so a task's text names its steps, as `@@name@@`. A reviewer's steps are
 * under `review`. After a report, the model only ends its turn.
 */
function followMarks(steps: Record<string, Step[]>): (request: SeenRequest) => Reply | Promise<Reply> {
  const reports = new Set<string>();
  return async (request) => {
    const isAside = !request.tools.includes('Bash') && !request.tools.includes('exec_command');
    if (isAside || request.results.some(({ id }) => reports.delete(id))) return says('Done.');
    const name = /@@(\w+)@@/.exec(request.text)?.[1] ?? '';
    const step = steps[steps.review && request.protocol === 'messages' ? 'review' : name]?.shift();
    if (!step) throw new Error(`no step is left for "${name}", which sent: ${request.news.slice(-1000)}`);
    const reply = typeof step === 'function' ? await step(request) : step;
    const [first] = reply.calls ?? [];
    if (!first?.name.endsWith('report')) return reply;
    const id = `report_${crypto.randomUUID()}`;
    reports.add(id);
    return calls({ ...first, id });
  };
}

/** A project whose user has both agents, each signed in with a dummy. `$OUT` is writable, and the home folder is not. */
export async function projectWithAgents(steps: Record<string, Step[]>, options: ProjectOptions): Promise<Project> {
  const server = { respond: followMarks(steps), apiKey: undefined, servesAgents: true };
  const project = await Project.create({ ...options, server });
  const HOME = join(project.out, 'user');
  writeFiles(HOME, homeFiles(project.server.url));
  writeFiles(project.home, {
    'config.toml': `${options.config ?? ''}\n[sandbox]\nmode = "on"\nwritable = ["~/out"]\n`,
  });
  Object.assign(project.env, {
    HOME,
    OUT: join(HOME, 'out'),
    PATH: `${process.env.AGENTS_FOLDER}/node_modules/.bin:${project.env.PATH}`,
    SHELL: '/bin/bash',
    ANTHROPIC_BASE_URL: project.server.url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_MAX_RETRIES: '0',
  });
  return project;
}
