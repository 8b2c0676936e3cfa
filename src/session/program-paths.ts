/* Paths of the programs that myco starts. The build puts them beside the loader, and makes `import.meta.url` the loader's URL. */
import { fileURLToPath } from 'node:url';

export const HOST_PROGRAM = fileURLToPath(new URL('host.js', import.meta.url));
export const SEARCH_PROGRAM = fileURLToPath(new URL('search.js', import.meta.url));
export const SHARD_PROGRAM = new URL('shard.js', import.meta.url).href;
export const WORKFLOW_PROGRAM = fileURLToPath(new URL('workflow.js', import.meta.url));
