import { readFile, rm, writeFile } from 'node:fs/promises';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { checkLateImports } from './late-imports.mjs';

const root = new URL('..', import.meta.url);
const manifest = JSON.parse(await readFile(new URL('package.json', root), 'utf8'));
// zod is installed only for the library's types.
const { zod: _, ...installed } = manifest.dependencies;

/** To import one of Node's own modules is to load every part that it would have left for later. This reads only those that are used. */
const lazyBuiltins = {
  name: 'lazy-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:/ }, async ({ path, kind, importer }) => {
      if (kind !== 'import-statement') return undefined;
      // A namespace would read every name that the building Node has, and a later Node warns of some.
      if (new RegExp(`\\* as \\w+ from ['"]${path}['"]`).test(await readFile(importer, 'utf8'))) return undefined;
      // One for each importer, so that no chunk reads what only another needs.
      return { path, namespace: 'builtin', suffix: `?${relative(fileURLToPath(root), importer)}` };
    });
    onLoad({ filter: /./, namespace: 'builtin' }, async ({ path }) => {
      const names = Object.keys(await import(path)).filter((name) => /^(?!default$)\w+$/.test(name));
      const exports = names.map(
        (name) => `const _${name} = /* @__PURE__ */ (() => all.${name})(); export { _${name} as ${name} };`,
      );
      return { contents: [`const all = require('${path}'); export default all;`, ...exports].join('\n') };
    });
    // Some packages import these without `node:`. An import would be hoisted out of a module that is loaded late, unlike a require.
    onResolve({ filter: /^(dns|https?|net|tls|url)$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'required' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

/** The SDK of the Agent Client Protocol writes to the console of each message that it skips, which would spoil myco's screen. */
const quietAgentSdk = {
  name: 'quiet-agent-sdk',
  setup({ onLoad }) {
    onLoad({ filter: /@agentclientprotocol\/sdk\/.*\.js$/ }, async ({ path }) => ({
      contents: `const console = { error() {}, warn() {} };${await readFile(path, 'utf8')}`,
    }));
  },
};

/** OpenTelemetry gives Node its CommonJS, of which nothing unused can be left out. This takes its ES modules. */
const openTelemetryModules = {
  name: 'open-telemetry-modules',
  setup({ onResolve }) {
    // The API is left as it is, since Anthropic's SDK has it too.
    onResolve({ filter: /^@opentelemetry\/[\w-]+$/ }, async ({ path }) => {
      if (path === '@opentelemetry/api') return undefined;
      const folder = new URL(`node_modules/${path}/`, root);
      const { module } = JSON.parse(await readFile(new URL('package.json', folder), 'utf8'));
      return module && { path: fileURLToPath(new URL(module, folder)), sideEffects: false };
    });
  },
};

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

/**
 * The first lines of the `myco` command, which sh runs and Node reads as a string and a comment. They tell cli/hang-up.ts
 * whether SIGHUP is ignored, as under `nohup`: a shell cannot trap a signal that was ignored when it started.
 */
const LAUNCHER = `#!/bin/sh
':' //; export MYCO_SIGHUP=ignored; trap MYCO_SIGHUP=default HUP; kill -HUP $$; exec node "$0" "$@"`;

await rm(new URL('dist', root), { recursive: true, force: true });
await Promise.all([
  // Split, so that each command loads only its own part. piscina starts threads from its own files, so it stays outside.
  build({
    ...common,
    entryPoints: {
      myco: 'cli/bin.ts',
      // `myco` loads this late in any case. As an entry it has a fixed name, by which the tests import it.
      cli: 'cli/main.ts',
      index: 'src/index.ts',
      shard: 'src/workers/builtin/shard.ts',
      search: 'src/search/program/main.ts',
    },
    splitting: true,
    plugins: [lazyBuiltins, quietAgentSdk, openTelemetryModules, checkLateImports],
    // So do the packages with binaries of their own. ssh2 does without its native parts.
    external: [...Object.keys({ ...installed, ...manifest.peerDependencies }), 'cpu-features', '*.node'],
    define: { __dirname: 'import.meta.dirname' },
  }),
  // Temporal bundles this again, for a sandbox that has nothing of Node's.
  build({
    ...common,
    banner: {},
    entryPoints: { workflow: 'src/fleet/workflow/index.ts' },
    external: ['@temporalio/workflow'],
  }),
  // One file with no dependencies, so that it starts quickly and runs wherever Node does.
  build({ ...common, plugins: [lazyBuiltins], entryPoints: { host: 'src/hosts/program/main.ts' } }),
]);

const command = new URL('dist/myco.js', root);
const bundled = await readFile(command, 'utf8');
await writeFile(command, LAUNCHER + bundled.slice(bundled.indexOf('\n')));
