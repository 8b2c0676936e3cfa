export type TomlTable = Record<PropertyKey, unknown>;
export type Path = PropertyKey[];

export function isTable(value: unknown): value is TomlTable {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(table: unknown, path: Path): unknown {
  return path.reduce((owner, key) => (owner as TomlTable | undefined)?.[key], table);
}

export function removeAt(table: TomlTable, path: Path): void {
  Reflect.deleteProperty(valueAt(table, path.slice(0, -1)) as TomlTable, path.at(-1) ?? '');
}

/** The path of every value that is not a table, and of every table that `isLeaf` accepts. */
export function leavesOf(value: unknown, isLeaf: (path: Path) => boolean, at: Path = []): Path[] {
  if (!isTable(value) || isLeaf(at)) return value === undefined ? [] : [at];
  return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, isLeaf, [...at, key]));
}
