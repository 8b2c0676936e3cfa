/*
 * Loads the chunks in `dist/program/`, of which the CLI, the library and the shard are made. Node's own loader takes longer to
 * find and link them than they take to run. This file imports nothing from `src/`, which is in those chunks.
 */
import { createRequire } from 'node:module';
import { compile } from './compiled-code.ts';

interface Module {
  exports: unknown;
}

/** What the build wraps each chunk in. */
type Chunk = (require: (name: string) => unknown, module: Module, url: string, folder: string) => void;

const requireInstalled = createRequire(import.meta.url);
const modules = new Map<string, Module>();

/** The exports of a chunk such as `./cli.js`, of an installed package, or of one of Node's modules. */
export function loadModule(name: string): unknown {
  if (!name.startsWith('./')) return requireInstalled(name);
  return (modules.get(name) ?? run(name)).exports;
}

function run(name: string): Module {
  const module = { exports: {} };
  const chunk = compile(name, `${import.meta.dirname}/program${name.slice(1)}`).runInThisContext() as Chunk;
  chunk(loadModule, module, import.meta.url, import.meta.dirname);
  modules.set(name, module);
  return module;
}
