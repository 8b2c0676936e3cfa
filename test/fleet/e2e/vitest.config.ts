import { defineConfig } from 'vitest/config';
import usual from '../../../vitest.config.ts';

/** These tests each start a Temporal server and wait out its heartbeats, so `npm test` leaves them out. */
export default defineConfig({ test: { ...usual.test, include: ['test/fleet/e2e/*.test.ts'], exclude: [] } });
