/* Loads the chunks in `dist/program/`, of which the CLI, the library and the shard are made. */
import { readFileSync } from 'node:fs';
import { createLoader, type Loader } from './chunk-loader.ts';
import { compile } from './compiled-code.ts';

export const loadModule: Loader = createLoader((name) => {
  const file = `${import.meta.dirname}/program${name.slice(1)}`;
  return compile(name, readFileSync(file, 'utf8'), file);
});
