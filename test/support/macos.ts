import { join } from 'node:path';
import { REPOSITORY } from './build.ts';

/** The environment in which myco and its host program take this machine for a Mac. */
export const AS_MACOS = { NODE_OPTIONS: `--require "${join(REPOSITORY, 'test/support/pretend-macos.cjs')}"` };
