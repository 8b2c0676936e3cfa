import * as z from 'zod';
import { contentSchema } from '../core/messages.ts';
import type { Api } from '../core/rpc.ts';
import { editAnswerSchema, editRequestSchema } from '../hosts/protocol.ts';
import { SEARCH_MODES } from '../search/findings.ts';

const LONGEST_TIMEOUT_SECONDS = 24 * 3600;
/** The size limit of a file view, as a multiple of the limit for other results. By default, five fits 2,000 lines of source. */
const VIEW_FACTORS = { knownWindow: 5, unknownWindow: 2 };

export const hostInput = z.string().optional();

export const bashInput = z.object({
  command: z.string().min(1),
  timeout_seconds: z.number().positive().optional(),
  shell: z.string().min(1).max(64).optional().describe('Names a shell that keeps its state.'),
  background: z.boolean().optional().describe('As a job, whose end is mailed.'),
  host: hostInput,
  unconfined: z.boolean().optional().describe('Asks to leave the sandbox.'),
  reason: z.string().optional(),
});

export const jobInput = z.object({
  id: z.string().describe("Or a shell's name."),
  action: z.enum(['read', 'write', 'stop']),
  input: z.string().optional().describe('End a line with \\n, and all input with \\u0004.'),
});

export const searchInput = z.object({
  query: z.string().default(''),
  mode: z.enum(SEARCH_MODES).default('text'),
  path: z.string().optional(),
  glob: z.string().optional(),
  ignore_case: z.boolean().optional(),
  context: z.int().nonnegative().optional(),
  index: z.enum(['add', 'drop', 'list']).optional().describe('Registers or drops path.'),
});
export type SearchRequest = z.infer<typeof searchInput> & { outputBytes: number };

export const browseInput = z.object({
  url: z.string().optional(),
  query: z.string().optional(),
  part: z.int().min(1).optional().describe('Of a long page.'),
  scripts: z.boolean().optional().describe('Run JavaScript. Slower.'),
  screenshot: z.boolean().optional(),
});

const limitsSchema = z.object({
  timeoutSeconds: z.number(),
  outputBytes: z.number(),
  viewBytes: z.number().optional(),
});
export type ToolLimits = z.infer<typeof limitsSchema>;

/** The limits for a model with that context window, in tokens. */
export function limitsWithin(window: number | undefined, limits: ToolLimits): ToolLimits {
  // At three bytes a token or more, one result then fills at most a sixth of a small window.
  const room = Math.floor((window ?? Infinity) / 2);
  const viewBytes = limits.outputBytes * VIEW_FACTORS[window ? 'knownWindow' : 'unknownWindow'];
  return { ...limits, outputBytes: Math.min(limits.outputBytes, room), viewBytes: Math.min(viewBytes, room) };
}

const answerSchema = z.object({ words: z.string(), isError: z.boolean() });
export type Answer = z.infer<typeof answerSchema>;

const bashSchema = bashInput.extend({ limits: limitsSchema });
export type BashRequest = z.infer<typeof bashSchema>;
export type JobRequest = z.infer<typeof jobInput>;

export function secondsAllowed({ timeout_seconds: asked, limits }: BashRequest): number {
  return Math.min(asked ?? limits.timeoutSeconds, LONGEST_TIMEOUT_SECONDS);
}

/** What an agent may ask of a host. The main thread, not the agent, decides the folder, the sandbox and the grants. */
export const hostToolContract = {
  bash: { params: bashSchema, result: answerSchema },
  job: { params: jobInput, result: answerSchema },
  /** Where the agent's relative paths, and those that start with `~`, start from on that host. */
  foldersOn: { params: z.object({ host: hostInput }), result: z.object({ folder: z.string(), home: z.string() }) },
  edit: {
    params: editRequestSchema.omit({ within: true, confinement: true }).extend({ host: hostInput }),
    result: editAnswerSchema,
  },
  search: { params: searchInput.extend({ host: hostInput, outputBytes: z.number() }), result: answerSchema },
  browse: { params: browseInput.extend({ host: hostInput, outputBytes: z.number() }), result: contentSchema },
};
export type HostToolApi = Api<typeof hostToolContract>;
