export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A JSON Schema and every schema nested in it. Property names and example values are not mistaken for keywords. */
export function subschemas(schema: unknown): JsonObject[] {
  if (!isJsonObject(schema)) return [];
  const named = [schema.properties, schema.$defs, schema.definitions].filter(isJsonObject);
  const listed = [
    schema.items,
    schema.prefixItems,
    schema.additionalProperties,
    schema.anyOf,
    schema.oneOf,
    schema.allOf,
  ];
  return [schema, ...[...named.flatMap((group) => Object.values(group)), ...listed.flat()].flatMap(subschemas)];
}

export function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some(([key, nested]) => !key.isWellFormed() || hasLoneSurrogate(nested));
}
