import { posix } from 'node:path';
import { Semaphore } from '../core/semaphore.ts';
import type { HostApi } from './protocol.ts';

/** A piece is small enough not to delay other calls on the link. Several pieces are in flight, to keep a distant link busy. */
const PIECE_BYTES = 256 * 1024;
const PIECES_IN_FLIGHT = 8;

export interface HostPath {
  api: HostApi;
  path: string;
}

/** Copies a file to a new file on another host, through this process. The source must be inside `within` after following links. */
export async function copyFileBetweenHosts(
  from: HostPath,
  to: HostPath,
  within: string,
  limit = new Semaphore(PIECES_IN_FLIGHT),
): Promise<void> {
  const copyPiece = (offset: number): Promise<number> =>
    limit.run(async () => {
      const { bytes, size, mode } = await from.api.readPiece({ path: from.path, offset, length: PIECE_BYTES, within });
      await to.api.writePiece({ path: to.path, offset, bytes, mode });
      return size;
    });
  const size = await copyPiece(0);
  let next = PIECE_BYTES;
  const copyRest = async (): Promise<void> => {
    while (next < size) await copyPiece((next += PIECE_BYTES) - PIECE_BYTES);
  };
  await Promise.all(Array.from({ length: PIECES_IN_FLIGHT }, copyRest));
}

/** Replaces a folder with the regular files of a folder on another host. */
export async function copyFolderBetweenHosts(from: HostPath, to: HostPath): Promise<void> {
  const [names] = await Promise.all([from.api.listFiles({ folder: from.path }), to.api.remove({ path: to.path })]);
  const inside = ({ api, path }: HostPath, name: string): HostPath => ({ api, path: posix.join(path, name) });
  const limit = new Semaphore(PIECES_IN_FLIGHT);
  await Promise.all(names.map((name) => copyFileBetweenHosts(inside(from, name), inside(to, name), from.path, limit)));
}
