import { createHash } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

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

/** The parts of the program. Each runs its modules when it is called. */
const PARTS = `
export const cli = () => require('./cli/main.ts');
export const library = () => require('./src/index.ts');
export const shard = () => require('./src/workers/builtin/shard.ts');`;

/** Builds the script that cli/load-program.ts runs, and then the small modules by which each of its parts is reached. */
async function buildProgram() {
  const { outputFiles } = await build({
    ...common,
    stdin: { contents: PARTS, resolveDir: common.absWorkingDir },
    write: false,
    format: 'cjs',
    // Node prints the line of an uncaught error.
    lineLimit: 500,
    banner: { js: '(function (require, __url, __dirname) { "use strict"; const module = {};' },
    footer: { js: 'return module.exports; })' },
    define: { 'import.meta.url': '__url' },
    // A script cannot import. Without templates, only patterns and comments can hold other than ASCII, where an escape means the same.
    supported: { 'dynamic-import': false, 'template-literal': false },
    plugins: [quietAgentSdk, sdksWithoutFetch, openTelemetryModules],
    external,
  });
  const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const program = outputFiles[0].text.replace(/[\x80-\uffff]/g, escaped);
  const digest = createHash('sha256').update(program).digest('hex').slice(0, 16);
  const exported = await build({
    ...common,
    entryPoints: ['src/index.ts'],
    bundle: false,
    write: false,
    metafile: true,
  });
  await build({
    ...common,
    plugins: [lazyBuiltins],
    entryPoints: { myco: 'cli/bin.ts', 'load-program': 'cli/load-program.ts' },
    define: { PROGRAM_DIGEST: JSON.stringify(digest) },
  });

  const write = (name, text) => writeFile(new URL(`dist/${name}`, root), text);
  const entry = (part, head) =>
    `import { loadProgram } from './load-program.js';\n${head} loadProgram('${part}').${part}()`;
  const command = await readFile(new URL('dist/myco.js', root), 'utf8');
  await Promise.all([
    write('program.cjs', program),
    write('myco.js', LAUNCHER + command.slice(command.indexOf('\n'))),
    write('index.js', entry('library', `export const { ${Object.values(exported.metafile.outputs)[0].exports} } =`)),
    write('shard.js', `${entry('shard', 'export default')}.default`),
    // The tests run many commands in one process.
    write('cli.js', entry('cli', 'export const { main } =')),
  ]);
}

await rm(new URL('dist', root), { recursive: true, force: true });
await Promise.all([
  buildProgram(),
  build({ ...common, plugins: [lazyBuiltins], entryPoints: { search: 'src/search/program/main.ts' }, external }),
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
