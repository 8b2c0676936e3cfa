// npm runs this after an install in a clone, before a pack, and for an install from a git URL.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// A global install from git gets here without the development dependencies.
if (!existsSync(new URL('../node_modules/esbuild', import.meta.url))) {
  execFileSync('npm', ['ci', '--global=false', '--ignore-scripts', '--include=dev'], { stdio: ['ignore', 2, 2] });
}
await import('./build.mjs');
execFileSync(
  'node_modules/.bin/tsc',
  ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--rootDir', '.', '--outDir', 'dist/types'],
  { stdio: ['ignore', 2, 2] },
);
