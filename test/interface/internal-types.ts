/* The types that the package does not export, but that describe something which users rely on. */

export type { Settings as Config } from '../../src/config/schema.ts';
export type { RolloutRecord } from '../../src/rollout/records.ts';
export type { Control } from '../../src/session/control/socket.ts';
