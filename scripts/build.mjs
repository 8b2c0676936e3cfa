import { readFile, rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = new URL('..', import.meta.url);
const manifest = JSON.parse(await readFile(new URL('package.json', root), 'utf8'));

const common = {
  absWorkingDir: fileURLToPath(root),
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20.19',
  // Names are kept, so that a stack in the diagnostic log can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  // The CommonJS packages in the bundle call require for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
};

await rm(new URL('dist', root), { recursive: true, force: true });
await Promise.all([
  // Split, so that each command loads only its own part. piscina starts threads from its own files, so it stays outside.
  build({
    ...common,
    entryPoints: { myco: 'cli/main.ts', shard: 'src/supervisor/shard.ts', search: 'src/search/program/main.ts' },
    splitting: true,
    // So do the packages with binaries of their own. ssh2 does without its native parts.
    external: [...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }), 'cpu-features', '*.node'],
    define: { __dirname: 'import.meta.dirname' },
  }),
  // One file with no dependencies, so that it starts quickly and runs wherever Node does.
  build({ ...common, entryPoints: { host: 'src/hosts/program/main.ts' } }),
]);
