import * as z from 'zod';
import { parseListedHost } from '../core/host-list.ts';
import { GLOB_LIMITS, isWithinGlobLimits, MOST_GLOBS } from '../core/globs.ts';
import { failFirstSchema } from '../core/evidence.ts';
import { EFFORTS } from '../core/messages.ts';
import { sandboxModeSchema } from './sandbox-mode.ts';

/** The longest wait that a timer can hold is about 24 days. */
export const LONGEST_TIMER_SECONDS = 2_000_000;

export const MOST_MCP_SERVERS = 64;

const seconds = z.number().positive().max(LONGEST_TIMER_SECONDS);
const count = z.int().positive();
const glob = z.string().refine(isWithinGlobLimits, GLOB_LIMITS);
const price = z.number().nonnegative();
const variableName = z.string().regex(/^[A-Za-z_]\w*$/, 'expected the name of a variable, not the key itself');
const headerName = z.string().regex(/^[\w.-]+$/, 'expected the name of a header');
const sshHost = z.string().regex(/^[^\s-]\S*$/, 'expected a destination, such as "build" or "me@build.example:2222"');

const protocolSchema = z.enum(['messages', 'responses', 'chat']);
export type Protocol = z.infer<typeof protocolSchema>;

export const baseUrlSchema = z.url({ protocol: /^https?$/, error: 'expected a URL that starts with http or https' });

const providerSchema = z.strictObject({
  protocol: protocolSchema.optional(),
  base_url: baseUrlSchema.optional(),
  api_key_env: variableName.optional(),
  headers: z.record(headerName, z.string()).optional(),
});

const modelSchema = z.strictObject({
  context_window: count.optional(),
  max_output_tokens: count.optional(),
  price: z
    .strictObject({ input: price, output: price, cache_read: price.optional(), cache_write: price.optional() })
    .optional(),
  thinking: z.enum(['effort', 'budget', 'none']).optional(),
  images: z.boolean().optional(),
});
export type ModelSettings = z.infer<typeof modelSchema>;

export const hostSchema = z
  .strictObject({
    ssh: sshHost.optional(),
    ssh_config: z.string().min(1).optional(),
    command: z
      .tuple([z.string().min(1)], z.string(), 'expected a list of words, such as ["docker", "exec", "-i", "dev"]')
      .optional(),
    node: z.string().min(1).default('node'),
    slots: count.default(4),
    lease_seconds: seconds.default(120),
  })
  .refine((host) => !host.command || !(host.ssh ?? host.ssh_config), 'a host has `ssh` or `command`, and not both');
export type HostSettings = z.infer<typeof hostSchema>;

const listedHost = z
  .string()
  .refine(
    (entry) => parseListedHost(entry) !== undefined,
    'expected a host, such as "example.com", "*.example.com" or "localhost:5432"',
  );

const agentSchema = z.strictObject({
  command: z
    .tuple([z.string().min(1)], z.string(), 'expected a list of words, such as ["my-agent", "--acp"]')
    .optional(),
  env: z.record(z.string(), z.string()).default({}),
  pass_env: z.array(variableName).default([]),
  readable: z.array(z.string().min(1)).default([]),
  writable: z.array(z.string().min(1)).default([]),
  hosts: z.array(listedHost).default([]),
  mode: z.string().min(1).optional(),
  reports_cost: z.boolean().optional(),
});
export type AgentSettings = z.infer<typeof agentSchema>;

const hookSchema = z.strictObject({ command: z.string().min(1), timeout_seconds: seconds.default(60) });
const toolHookSchema = hookSchema.extend({ tools: z.array(z.string()).default(['*']) });
export type Hook = z.infer<typeof hookSchema> & { tools?: string[] };

const mcpOauthSchema = z.strictObject({
  client_id: z.string().min(1).optional(),
  client_secret_env: variableName.optional(),
  callback_port: z.int().min(1).max(65_535).optional(),
  scopes: z.array(z.string().min(1)).optional(),
});

export const mcpServerSchema = z
  .strictObject({
    command: z.string().min(1).optional(),
    args: z.array(z.string()).default([]),
    env: z.record(z.string(), z.string()).default({}),
    url: z.string().min(1).optional(),
    headers: z.record(z.string(), z.string()).default({}),
    oauth: mcpOauthSchema.optional(),
    enabled_tools: z.array(z.string()).optional(),
    disabled_tools: z.array(z.string()).optional(),
    timeout_seconds: seconds.default(300),
    enabled: z.boolean().default(true),
  })
  .refine(({ command, url, enabled }) => !enabled || !command !== !url, 'a server has either `command` or `url`');
export type McpSettings = z.infer<typeof mcpServerSchema>;

export const configSchema = z.strictObject({
  model: z.string().optional(),
  effort: z.enum(EFFORTS).optional(),
  providers: z.record(z.string(), providerSchema).default({}),
  models: z.record(z.string(), modelSchema).default({}),
  agents: z.record(z.string(), agentSchema).default({}),
  limits: z
    .strictObject({
      concurrency: count.default(8),
      depth: z.int().nonnegative().default(3),
      agents: z.int().nonnegative().default(200),
      mailbox: count.default(100),
      turns: count.default(200),
      compact_at: z.number().min(0.1).max(1).default(0.8),
      stream_idle_seconds: seconds.default(180),
      agent_silence_seconds: seconds.default(600),
      stall_seconds: seconds.default(30),
      outage_minutes: z
        .number()
        .nonnegative()
        .max(LONGEST_TIMER_SECONDS / 60)
        .default(30),
      request_retries: z.int().nonnegative().default(5),
    })
    .prefault({}),
  shell: z
    .strictObject({
      timeout_seconds: seconds.default(300),
      output_tokens: z.int().min(100).default(8000),
      pass_env: z.array(z.string()).default([]),
    })
    .prefault({}),
  orchestrate: z
    .strictObject({
      agent: z.string().min(1).optional(),
      setup: z.string().optional(),
      verify: z.string().optional(),
      copy: z.array(z.string()).default([]),
      protect: z.array(glob).max(MOST_GLOBS).default([]),
      accept: z.string().optional(),
      review: z.union([z.boolean(), z.string().min(1)]).optional(),
      strict: z.boolean().optional(),
      fail_first: failFirstSchema.default('report'),
      escalate: z.array(z.string().min(1)).optional(),
      gate_seconds: seconds.default(1800),
      gate_jobs: count.optional(),
      batch: count.default(16),
      reuse_worktrees: z.boolean().default(true),
    })
    .prefault({}),
  follow: z.strictObject({ poll_seconds: seconds.default(60), rounds: count.default(10) }).prefault({}),
  approvals: z
    .strictObject({
      ask: z.array(z.string()).default([]),
      allowed_commands: z.array(z.string().trim().min(1)).default([]),
      denied_commands: z.array(z.string().trim().min(1)).default([]),
      unattended: z.enum(['deny', 'wait']).default('deny'),
      timeout_seconds: seconds.default(600),
    })
    .prefault({}),
  sandbox: z
    .strictObject({
      mode: sandboxModeSchema.default('auto'),
      network: z.union([z.boolean(), z.array(listedHost)], 'expected true, false or a list of hosts').default(true),
      readable: z.array(z.string().min(1)).default([]),
      writable: z.array(z.string().min(1)).default([]),
    })
    .prefault({}),
  fleet: z
    .strictObject({ heartbeat_seconds: seconds.min(2).default(20), checkpoint_seconds: seconds.default(2) })
    .prefault({}),
  forge: z
    .strictObject({
      kind: z.enum(['github', 'gitea', 'gitlab', 'other']).optional(),
      api_url: baseUrlSchema
        .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'expected a URL without a password; use `token_env`')
        .optional(),
      token_env: variableName.optional(),
    })
    .prefault({}),
  hosts: z.record(z.string(), hostSchema).default({}),
  memory: z.strictObject({ enabled: z.boolean().default(true) }).prefault({}),
  hooks: z
    .strictObject({
      session_start: z.array(hookSchema).default([]),
      before_tool: z.array(toolHookSchema).default([]),
      after_tool: z.array(toolHookSchema).default([]),
      agent_end: z.array(hookSchema).default([]),
      task_end: z.array(hookSchema).default([]),
      attention: z.array(hookSchema).default([]),
      session_end: z.array(hookSchema).default([]),
    })
    .prefault({}),
  mcp: z.record(z.string(), mcpServerSchema).default({}),
  search: z
    .strictObject({
      ignore: z.array(glob.regex(/^[^!]/, 'expected a glob that does not start with "!"')).max(MOST_GLOBS).default([]),
      model_dir: z.string().min(1).optional(),
    })
    .prefault({}),
  browse: z
    .strictObject({
      backend: z.enum(['lynx', 'chromium']).default('lynx'),
      search_url: baseUrlSchema
        .includes('%s', 'expected %s where the query goes')
        .default('https://lite.duckduckgo.com/lite/?q=%s'),
      timeout_seconds: seconds.default(30),
    })
    .prefault({}),
});
export type Settings = z.infer<typeof configSchema>;
