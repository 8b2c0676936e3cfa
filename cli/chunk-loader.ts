/*
 * Links the chunks that the build has split a program into. Node's own loader takes longer to find and link them than they take
 * to run. This file imports nothing from `src/`, which is in those chunks.
 */
import { createRequire } from 'node:module';
import type { Script } from 'node:vm';

interface Module {
  exports: unknown;
}

/** What the build wraps each chunk in. */
type Chunk = (require: Loader, module: Module, url: string, folder: string) => void;

/** The `require` that chunks use. It loads another chunk, such as `./cli.js`, an installed package, or one of Node's modules. */
export type Loader = (name: string) => unknown;

export function createLoader(compileChunk: (name: string) => Script): Loader {
  const requireInstalled = createRequire(import.meta.url);
  const modules = new Map<string, Module>();
  const run = (name: string): Module => {
    const module = { exports: {} };
    (compileChunk(name).runInThisContext() as Chunk)(load, module, import.meta.url, import.meta.dirname);
    modules.set(name, module);
    return module;
  };
  const load: Loader = (name) =>
    name.startsWith('./') ? (modules.get(name) ?? run(name)).exports : requireInstalled(name);
  return load;
}
