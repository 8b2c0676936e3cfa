import { posix } from 'node:path';
import { Semaphore } from '../core/semaphore.ts';
import type { HostApi } from './protocol.ts';

/** Small enough not to hold up the calls that share its link, with enough in flight to fill one that is far away. */
const PIECE_BYTES = 256 * 1024;
const PIECES_IN_FLIGHT = 8;

export interface HostPath {
  api: HostApi;
  path: string;
}

/** Carries a file from one machine to a new one on another, through this process. It must really be inside `within`. */
export async function copyFileBetweenHosts(
  from: HostPath,
  to: HostPath,
  within: string,
  turns = new Semaphore(PIECES_IN_FLIGHT),
): Promise<void> {
  const carryPiece = (offset: number): Promise<number> =>
    turns.run(async () => {
      const { bytes, size, mode } = await from.api.readPiece({ path: from.path, offset, length: PIECE_BYTES, within });
      await to.api.writePiece({ path: to.path, offset, bytes, mode });
      return size;
    });
  const size = await carryPiece(0);
  let next = PIECE_BYTES;
  const carryRest = async (): Promise<void> => {
    while (next < size) await carryPiece((next += PIECE_BYTES) - PIECE_BYTES);
  };
  await Promise.all(Array.from({ length: PIECES_IN_FLIGHT }, carryRest));
}

/** Replaces a folder with the regular files of one on another machine. */
export async function copyFolderBetweenHosts(from: HostPath, to: HostPath): Promise<void> {
  const [names] = await Promise.all([from.api.listFiles({ folder: from.path }), to.api.remove({ path: to.path })]);
  const inside = ({ api, path }: HostPath, name: string): HostPath => ({ api, path: posix.join(path, name) });
  const turns = new Semaphore(PIECES_IN_FLIGHT);
  await Promise.all(names.map((name) => copyFileBetweenHosts(inside(from, name), inside(to, name), from.path, turns)));
}
