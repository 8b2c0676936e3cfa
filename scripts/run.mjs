import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// Builds myco, and runs a TypeScript program that drives it. Node 20 cannot run TypeScript, so that is bundled first.
if (!process.env.SKIP_BUILD) await import('./build.mjs');
const [source] = process.argv.splice(2, 1);
const program = new URL(`../node_modules/.cache/myco/${source.replace(/\W/g, '-')}.mjs`, import.meta.url);
// The CommonJS packages in the bundle call require for Node's own modules.
const banner = {
  js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
};
await build({
  banner,
  entryPoints: [source],
  outfile: fileURLToPath(program),
  bundle: true,
  platform: 'node',
  format: 'esm',
});
await import(program.href);
