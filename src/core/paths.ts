/** Whether `path` is `folder` or inside it, going by their names alone. Both are absolute. */
export function isUnder(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.replace(/\/?$/, '/'));
}

/** With a leading `~` taken to mean `home`. */
export function fromHome(path: string, home: string): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}
