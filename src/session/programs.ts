import { fileURLToPath } from 'node:url';

/* The build puts every file in one folder, so these are beside whichever chunk this ends up in. */

export const HOST_PROGRAM = fileURLToPath(new URL('host.js', import.meta.url));
export const SEARCH_PROGRAM = fileURLToPath(new URL('search.js', import.meta.url));
export const SHARD_PROGRAM = new URL('shard.js', import.meta.url).href;
export const WORKFLOW_PROGRAM = fileURLToPath(new URL('workflow.js', import.meta.url));
