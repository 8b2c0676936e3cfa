import { join } from 'node:path';

export interface SessionRef {
  id: string;
  folder: string;
}

export function sessionRef(home: string, id: string): SessionRef {
  return { id, folder: join(home, 'sessions', id) };
}

export function lockFolderOf({ folder }: Pick<SessionRef, 'folder'>): string {
  return join(folder, 'locks');
}
