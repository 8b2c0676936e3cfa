// Preloaded with `--require`, this makes myco take its macOS branches. The `sandbox-exec` on PATH stands in for the system's.
const childProcess = require('node:child_process');

const standIn = (word) => (word === '/usr/bin/sandbox-exec' ? 'sandbox-exec' : word);

Object.defineProperty(process, 'platform', { value: 'darwin' });
for (const name of ['spawn', 'spawnSync']) {
  const real = childProcess[name];
  childProcess[name] = (...args) => real(...args.map((arg) => (Array.isArray(arg) ? arg.map(standIn) : standIn(arg))));
}
require('node:module').syncBuiltinESMExports();
