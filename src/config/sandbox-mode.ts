/* Apart from schema.ts, since a rollout names the mode too, and commands such as `myco tree` read no config. */
import * as z from 'zod';

export const sandboxModeSchema = z.enum(['auto', 'on', 'off']);
