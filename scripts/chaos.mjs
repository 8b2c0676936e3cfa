import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// Node 20 cannot run TypeScript, so the harness is bundled first, beside the myco that it is going to kill.
await import('./build.mjs');
const program = new URL('../node_modules/.cache/myco/chaos.mjs', import.meta.url);
await build({
  entryPoints: [fileURLToPath(new URL('../test/chaos/main.ts', import.meta.url))],
  outfile: fileURLToPath(program),
  bundle: true,
  platform: 'node',
  format: 'esm',
});
await import(program.href);
