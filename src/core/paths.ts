/** Whether `path` is `folder` or inside it, going by their names alone. Both are absolute. */
export function isUnder(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.replace(/\/?$/, '/'));
}

/** With a leading `~` taken to mean `home`. */
export function fromHome(path: string, home: string): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}

/** Text in which each path at or under the folder `from` has become the same path under `to`. */
export function withFolderReplaced(text: string, from: string, to: string): string {
  const escaped = from.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return text.replace(new RegExp(`(?<![\\w.-])${escaped}(?![\\w.+@~-])`, 'g'), () => to);
}
