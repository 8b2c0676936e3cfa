import { orElse } from '../../core/errors.ts';
import { asDeclared } from './arguments.ts';
import { ANY_FORM, fitsType, isJsonTable, unitedForms, type Form } from './form.ts';
import { SchemaReader, SchemaTooComplex } from './reader.ts';
import { SchemaWriter } from './writer.ts';

/** The levels of objects and arrays that are written out. Each is tried in turn, until the schema is short enough. */
const DEPTHS = [12, 8, 6, 4, 3, 2, 1];
const LONGEST_SCHEMA = 40_000;
/** Providers take only object schemas, so any other schema is wrapped in an object with this one property. */
const WRAPPER = 'input';

export interface MendedSchema {
  /** What the model is shown. */
  parameters: Record<string, unknown>;
  /** Whether the deepest objects had to be given by their keys alone. */
  isAbridged: boolean;
  /** Gives the arguments for the server, from those that the model wrote. */
  restore(input: Record<string, unknown>): unknown;
}

/** Mends a tool's `inputSchema` so that every provider takes it. Undefined if it is too large or too complex for that. */
export function mendSchema(declared: unknown): MendedSchema | undefined {
  const schema = isBareProperties(declared) ? { properties: declared } : declared;
  for (const depth of DEPTHS) {
    const mended = orElse(undefined, () => mendToDepth(schema, depth), isTooComplex);
    if (mended) return mended;
  }
  return undefined;
}

function mendToDepth(schema: unknown, depth: number): MendedSchema | undefined {
  const reader = new SchemaReader(schema);
  const forms = reader.formsOf(schema);
  const objects = forms.filter(({ type, properties }) => fitsType('object', type) || properties.size > 0);
  const isWrapped = objects.length === 0 && forms.some(({ type }) => type !== 'null');
  const root: Form = isWrapped
    ? { ...ANY_FORM, type: 'object', properties: new Map([[WRAPPER, schema]]), required: [WRAPPER] }
    : { ...unitedForms(objects), values: undefined, limits: {} };
  const writer = new SchemaWriter(reader, depth);
  // Providers refuse half of a surrogate pair.
  const json = JSON.stringify(writer.writeRoot(root), (_, value: unknown) =>
    typeof value === 'string' ? value.toWellFormed() : value,
  );
  if (json.length > LONGEST_SCHEMA) return undefined;
  return {
    parameters: JSON.parse(json) as Record<string, unknown>,
    isAbridged: writer.hasCut,
    restore(input) {
      const restored = orElse(input, () => asDeclared(input, [root], new SchemaReader(schema)), isTooComplex);
      return isWrapped && isJsonTable(restored) ? restored[WRAPPER] : restored;
    },
  };
}

/** Whether a server has given its table of properties in place of a schema. */
function isBareProperties(schema: unknown): boolean {
  if (!isJsonTable(schema) || ['properties', 'additionalProperties', 'items', 'not'].some((key) => key in schema))
    return false;
  return Object.values(schema).every((inner) => isJsonTable(inner) && typeof inner.type === 'string');
}

/** A `RangeError` counts too: it is a stack overflow, caused by a deeply nested schema. */
function isTooComplex(error: unknown): boolean {
  return error instanceof SchemaTooComplex || error instanceof RangeError;
}
