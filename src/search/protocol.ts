import * as z from 'zod';
import type { Api } from '../core/rpc.ts';
import { hitSchema } from './findings.ts';

/** The one argument of the search program, as JSON. */
export const setupSchema = z.object({ home: z.string(), ignore: z.array(z.string()), modelDir: z.string().optional() });
export type SearchSetup = z.infer<typeof setupSchema>;

/** A real path. Skills, instructions and memory are `isKnowledge`, and are indexed even if git ignores them. */
const sourceSchema = z.object({ path: z.string(), isKnowledge: z.boolean() });
export type SearchSource = z.infer<typeof sourceSchema>;

/** `digest` is that of the whole file. */
const passageHitSchema = hitSchema.extend({ digest: z.string() });
export type PassageHit = z.infer<typeof passageHitSchema>;

const rankingSchema = z.object({
  mode: z.enum(['indexed', 'semantic']),
  query: z.string(),
  sources: z.array(sourceSchema),
  /** Only files under this path count, and of those that are not knowledge, none under `except`. */
  within: z.string(),
  except: z.string().optional(),
  limit: z.int(),
  /** How long to wait for passages to be embedded. With none, it waits for all. */
  patienceMs: z.number().optional(),
});
export type Ranking = z.infer<typeof rankingSchema>;

const rankedSchema = z.object({ hits: z.array(passageHitSchema), passages: z.int(), unembedded: z.int() });
export type Ranked = z.infer<typeof rankedSchema>;

const sizeSchema = z.object({ files: z.int(), passages: z.int() });
export type IndexSize = z.infer<typeof sizeSchema>;

export const searchContract = {
  fuzzy: {
    params: z.object({ query: z.string(), paths: z.array(z.string()), limit: z.int() }),
    result: z.object({ paths: z.array(z.string()), total: z.int() }),
  },
  /** Those whose names contain `name`. */
  definitions: {
    params: z.object({ name: z.string(), files: z.array(z.object({ path: z.string(), text: z.string() })) }),
    result: z.array(hitSchema),
  },
  index: { params: z.object({ source: sourceSchema, embeds: z.boolean() }), result: sizeSchema },
  forget: { params: z.object({ folder: z.string() }), result: z.void() },
  rank: { params: rankingSchema, result: rankedSchema },
};
export type SearchApi = Api<typeof searchContract>;

/** In bytes, files and passages. */
const progressSchema = z.object({
  stage: z.enum(['download', 'index', 'embed']),
  subject: z.string(),
  done: z.number(),
  total: z.number(),
});
export type SearchProgress = z.infer<typeof progressSchema>;
export type ReportProgress = (progress: SearchProgress) => void;

export const searchNoticeContract = { progress: { params: progressSchema, result: z.void() } };
