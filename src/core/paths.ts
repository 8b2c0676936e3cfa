/** Whether `path` is `folder` or inside it. Both must be absolute, and links are not followed. */
export function isUnder(path: string, folder: string): boolean {
  return path.startsWith(folder) && (path === folder || folder.endsWith('/') || path[folder.length] === '/');
}

/** Expands a leading `~` to `home`. */
export function fromHome(path: string, home: string): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}

/** Replaces each path in `text` that is at or under the folder `from` with the same path under `to`. */
export function withFolderReplaced(text: string, from: string, to: string): string {
  const escaped = from.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return text.replace(new RegExp(`(?<![\\w.-])${escaped}(?![\\w.+@~-])`, 'g'), () => to);
}
