/* The RPC contract between myco and the search program, the child process that indexes, parses and embeds. */
import * as z from 'zod';
import type { Api } from '../core/rpc.ts';
import { hitSchema } from './findings.ts';

/** The search program's settings, passed as JSON in its only argument. */
export const setupSchema = z.object({ home: z.string(), ignore: z.array(z.string()), modelDir: z.string().optional() });
export type SearchSetup = z.infer<typeof setupSchema>;

/** A real path to index. `isKnowledge` marks skills, instructions and memory, indexed even if git ignores them. */
const sourceSchema = z.object({ path: z.string(), isKnowledge: z.boolean() });
export type SearchSource = z.infer<typeof sourceSchema>;

/** A hit from an index. `digest` is the hash of the whole file that the passage is in. */
const passageHitSchema = hitSchema.extend({ digest: z.string() });
export type PassageHit = z.infer<typeof passageHitSchema>;

const rankRequestSchema = z.object({
  mode: z.enum(['indexed', 'semantic']),
  query: z.string(),
  sources: z.array(sourceSchema),
  /** Only files under `within` are ranked. Files under `except` are left out, unless their source is `isKnowledge`. */
  within: z.string(),
  except: z.string().optional(),
  limit: z.int(),
  /** How long to wait for passages to be embedded before ranking those that are. Unset means no limit. */
  maxWaitMs: z.number().optional(),
});
export type RankRequest = z.infer<typeof rankRequestSchema>;

const rankResultSchema = z.object({ hits: z.array(passageHitSchema), passages: z.int(), unembedded: z.int() });
export type RankResult = z.infer<typeof rankResultSchema>;

const sizeSchema = z.object({ files: z.int(), passages: z.int() });
export type IndexSize = z.infer<typeof sizeSchema>;

export const searchContract = {
  fuzzy: {
    params: z.object({ query: z.string(), paths: z.array(z.string()), limit: z.int() }),
    result: z.object({ paths: z.array(z.string()), total: z.int() }),
  },
  /** Finds the definitions in `files` whose names contain `name`. */
  definitions: {
    params: z.object({ name: z.string(), files: z.array(z.object({ path: z.string(), text: z.string() })) }),
    result: z.array(hitSchema),
  },
  index: { params: z.object({ source: sourceSchema, embeds: z.boolean() }), result: sizeSchema },
  forget: { params: z.object({ folder: z.string() }), result: z.void() },
  rank: { params: rankRequestSchema, result: rankResultSchema },
};
export type SearchApi = Api<typeof searchContract>;

/** `done` and `total` count bytes for `download`, files for `index`, and passages for `embed`. */
const progressSchema = z.object({
  stage: z.enum(['download', 'index', 'embed']),
  subject: z.string(),
  done: z.number(),
  total: z.number(),
});
export type SearchProgress = z.infer<typeof progressSchema>;
export type ReportProgress = (progress: SearchProgress) => void;

export const searchNoticeContract = { progress: { params: progressSchema, result: z.void() } };
