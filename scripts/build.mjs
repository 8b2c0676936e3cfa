import { createHash } from 'node:crypto';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, transform } from 'esbuild';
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
      return { path, namespace: 'builtin' };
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

/** Keeps the providers' SDKs from loading Node's fetch, which they name for its `Headers` and `FormData`. myco sends no form. */
const sdksWithoutFetch = {
  name: 'sdks-without-fetch',
  setup({ onLoad }) {
    const headerMap = JSON.stringify(fileURLToPath(new URL('src/models/adapters/header-map.ts', root)));
    onLoad({ filter: /node_modules\/(@anthropic-ai\/sdk|openai)\/.*\.mjs$/ }, async ({ path }) => ({
      contents: `import { HeaderMap as Headers } from ${headerMap}; class FormData {} ${await readFile(path, 'utf8')}`,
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

/** piscina starts threads from its own files, and the others have binaries of their own. ssh2 does without its native parts. */
const external = [...Object.keys({ ...installed, ...manifest.peerDependencies }), 'cpu-features', '*.node'];

const write = (name, text) => writeFile(new URL(`dist/${name}`, root), text);

/** Turns a module into the function that cli/chunk-loader.ts calls. esbuild splits only modules, and V8 keeps the code of scripts. */
async function asScript(text) {
  const { code } = await transform(text, {
    format: 'cjs',
    minifyWhitespace: true,
    supported: { 'dynamic-import': false },
  });
  return `(function (require, module, __url, __dirname) { 'use strict'; ${code}})`;
}

/** Splits a program into chunks, so that each command loads only its own part. Resolves with their sources, by file name. */
async function buildChunks(entryPoints, plugins = []) {
  const { outputFiles, metafile } = await build({
    ...common,
    entryPoints,
    splitting: true,
    write: false,
    banner: {},
    define: { 'import.meta.url': '__url' },
    plugins: [...plugins, checkLateImports],
    external,
  });
  const named = outputFiles.map(async ({ path, text }) => [`./${basename(path)}`, await asScript(text)]);
  return { chunks: Object.fromEntries(await Promise.all(named)), metafile };
}

const digestOf = (chunks) => `'${createHash('sha256').update(JSON.stringify(chunks)).digest('hex').slice(0, 16)}'`;

/** One file with no dependencies, so that it runs wherever Node does. */
async function buildHost() {
  const { chunks } = await buildChunks({ host: 'src/hosts/program/main.ts' });
  const define = { HOST_CHUNKS: JSON.stringify(chunks), PROGRAM_DIGEST: digestOf(chunks) };
  await build({ ...common, entryPoints: { host: 'cli/host-bin.ts' }, plugins: [lazyBuiltins], define });
}

/** Builds the chunks of the CLI, the library and the shard, and then the small modules that load them. */
async function buildProgram() {
  const { chunks, metafile } = await buildChunks(
    { cli: 'cli/main.ts', index: 'src/index.ts', shard: 'src/workers/builtin/shard.ts' },
    [quietAgentSdk, sdksWithoutFetch, openTelemetryModules],
  );
  await mkdir(new URL('dist/program', root), { recursive: true });
  await Promise.all(Object.entries(chunks).map(([name, script]) => write(`program/${name}`, script)));
  await build({
    ...common,
    entryPoints: { myco: 'cli/bin.ts', 'load-program': 'cli/load-program.ts' },
    plugins: [lazyBuiltins],
    define: { PROGRAM_DIGEST: digestOf(chunks) },
  });

  const command = await readFile(new URL('dist/myco.js', root), 'utf8');
  await write('myco.js', LAUNCHER + command.slice(command.indexOf('\n')));
  const entry = (name, exporting) =>
    write(name, `import { loadModule } from './load-program.js';\n${exporting(`loadModule('./${name}')`)};\n`);
  const library = Object.values(metafile.outputs).find(({ entryPoint }) => entryPoint === 'src/index.ts');
  await entry('index.js', (loaded) => `export const { ${library.exports.join()} } = ${loaded}`);
  await entry('shard.js', (loaded) => `export default ${loaded}.default`);
  // The tests run many commands in one process.
  await entry('cli.js', (loaded) => `export const { main } = ${loaded}`);
}

await rm(new URL('dist', root), { recursive: true, force: true });
await Promise.all([
  buildProgram(),
  buildHost(),
  build({ ...common, plugins: [lazyBuiltins], entryPoints: { search: 'src/search/program/main.ts' }, external }),
  // Temporal bundles this again, for a sandbox that has nothing of Node's.
  build({
    ...common,
    banner: {},
    entryPoints: { workflow: 'src/fleet/workflow/index.ts' },
    external: ['@temporalio/workflow'],
  }),
]);
