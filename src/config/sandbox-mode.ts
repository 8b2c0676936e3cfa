/* The values of `sandbox.mode`. They are not in schema.ts, so that `myco tree` can read a rollout without loading the config's schema. */
import * as z from 'zod';

export const sandboxModeSchema = z.enum(['auto', 'on', 'off']);
