import { posix } from 'node:path';
import { fromHome } from '../core/paths.ts';
import { pathOn } from '../hosts/host.ts';
import type { ToolContext } from './tool.ts';

export interface Locator {
  /** Where relative paths start from. */
  folder: string;
  /** The absolute path on the host. */
  resolve: (path: string) => string;
  /** The key of an absolute path among the agent's stamps. */
  keyOf: (path: string) => string;
}

/** Resolves the `paths` of one call. The main thread is asked only if the call names a host, or a path starts with `~`. */
export async function locatorFor(
  paths: string[],
  host: string | undefined,
  { workFolder, port, signal }: ToolContext,
): Promise<Locator> {
  const mustAsk = host !== undefined || paths.some((path) => path.startsWith('~'));
  const { folder, home } = mustAsk ? await port.foldersOn({ host }, signal) : { ...workFolder, home: '' };
  return {
    folder,
    resolve: (path) => posix.resolve(folder, fromHome(path, home)),
    keyOf: (path) => pathOn(host ?? workFolder.host, path),
  };
}
