/* Reads and rewrites the entries that `git config -z` prints. */
/** Turns `section.subsection.name\nvalue`, as `git config -z` prints it, back into the syntax of a config file. */
export function configSection(entry: string): string {
  const [, section, subsection, name, value] = /^([^.]+)\.(?:([^\n]*)\.)?([^.\n]+)(?:\n(.*))?$/s.exec(entry) ?? [];
  const header = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
  return `[${header}]\n\t${name}${value === undefined ? '' : ` = ${quoted(value)}`}\n`;
}

/** The effective (last) value of `key` among entries as `git config -z` prints them. */
export function settingOf(entries: string[], key: string): string | undefined {
  return entries.findLast((entry) => entry.startsWith(`${key}\n`))?.slice(key.length + 1);
}

/** Strips the user name or token from an HTTP remote's URL. */
export function withoutCredentials(url: string): string {
  return url.replace(/^(https?:\/\/)[^/]*@/, '$1');
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
