import * as z from 'zod';
import { SEARCH_MODES } from '../search/findings.ts';

export const searchInput = z.object({
  query: z.string().default(''),
  mode: z.enum(SEARCH_MODES).default('text'),
  path: z.string().optional(),
  index: z.enum(['add', 'drop', 'list']).optional().describe('Instead of searching: register or drop path.'),
});
export type SearchRequest = z.infer<typeof searchInput> & { outputBytes: number };
