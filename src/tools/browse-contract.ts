import * as z from 'zod';

export const browseInput = z.object({
  url: z.string().optional(),
  query: z.string().optional(),
  part: z.int().min(1).optional().describe('Of a long page.'),
  scripts: z.boolean().optional().describe('Run JavaScript. Slower.'),
  screenshot: z.boolean().optional(),
});
export type BrowseRequest = z.infer<typeof browseInput> & { outputBytes: number };
