import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// Builds myco, and runs a TypeScript program that drives it. Node 20 cannot run TypeScript, so that is bundled first.
if (!process.env.SKIP_BUILD) await import('./build.mjs');
const [source] = process.argv.splice(2, 1);
const program = new URL(`../node_modules/.cache/myco/${source.replace(/\W/g, '-')}.mjs`, import.meta.url);
await build({ entryPoints: [source], outfile: fileURLToPath(program), bundle: true, platform: 'node', format: 'esm' });
await import(program.href);
