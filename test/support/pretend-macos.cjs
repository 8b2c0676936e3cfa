// Preloaded with `--require`, this makes myco take its macOS branches. The `sandbox-exec` on PATH stands in for the system's.
const childProcess = require('node:child_process');

Object.defineProperty(process, 'platform', { value: 'darwin' });
for (const name of ['spawn', 'spawnSync']) {
  const real = childProcess[name];
  childProcess[name] = (program, ...rest) =>
    real(program === '/usr/bin/sandbox-exec' ? 'sandbox-exec' : program, ...rest);
}
require('node:module').syncBuiltinESMExports();
