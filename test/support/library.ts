/* The built library, for a test that runs many sessions in its own process. */
import { join } from 'node:path';
import type * as Library from '../../src/index.ts';
import { REPOSITORY } from './build.ts';
import { reuseHosts } from './reused-hosts.mjs';
import { reuseShardThreads } from './reused-shards.mjs';

if (!process.env.NEW_PROCESSES) reuseHosts();
await reuseShardThreads();

export const { findSession, resumeSession, startPlan, startPrompt } = (await import(
  join(REPOSITORY, 'dist', 'index.js')
)) as typeof Library;
