/** Whether `name` matches one of OpenSSH's patterns, with `*` and `?`, and none of those that start with `!`. */
export function matchesAny(name: string, patterns: string[]): boolean {
  const isBarred = patterns.some((pattern) => pattern.startsWith('!') && matches(name, pattern.slice(1)));
  return !isBarred && patterns.some((pattern) => matches(name, pattern));
}

export function matches(name: string, pattern: string): boolean {
  const source = pattern.replace(/[^\w]/g, (sign) => ({ '*': '.*', '?': '.' })[sign] ?? `\\${sign}`);
  return new RegExp(`^${source}$`, 's').test(name);
}
