/* Turns the arguments that a model wrote for a mended schema into those that the server declared. */
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import { fitsType, isJsonTable, jsonTypeOf, type Form } from './form.ts';
import { shownNames } from './property-names.ts';
import type { SchemaReader } from './reader.ts';

/** Converts `value` to fit one of `forms`. A value that fits none of them is left as it is, for the server to judge. */
export function asDeclared(value: unknown, forms: Form[], reader: SchemaReader): unknown {
  const formsFor = (candidate: unknown): Form[] => forms.filter(({ type }) => fitsType(jsonTypeOf(candidate), type));
  const fitting = formsFor(value);
  if (typeof value === 'string' && fitting.length === 0) {
    // Models often quote a number or a list. An integer that is too long to be read exactly stays as it is.
    const meant = parseJson(value, z.unknown());
    const isExact = !Number.isInteger(meant) || Number.isSafeInteger(meant);
    return meant !== undefined && isExact && formsFor(meant).length > 0 ? asDeclared(meant, forms, reader) : value;
  }
  if (!fitting.some(({ type }) => type)) return value;
  if (Array.isArray(value)) {
    const rest = fitting.map(({ items }) => reader.formsOf(items));
    const formsAt = (index: number): Form[] =>
      fitting.flatMap(({ tuple = [] }, at) => (index < tuple.length ? reader.formsOf(tuple[index]) : (rest[at] ?? [])));
    return value.map((item, index) => asDeclared(item, formsAt(index), reader));
  }
  return isJsonTable(value) ? objectAsDeclared(value, fitting, reader) : value;
}

function objectAsDeclared(value: Record<string, unknown>, forms: Form[], reader: SchemaReader): unknown {
  const names = new Map(forms.flatMap((form) => [...shownNames(form)]));
  const entries = Object.entries(value).flatMap(([shown, inner]): [string, unknown][] => {
    const name = forms.some(({ properties }) => properties.has(shown)) ? shown : (names.get(shown) ?? shown);
    const naming = forms.filter(({ properties }) => properties.has(name));
    const schemas =
      naming.length > 0 ? naming.map(({ properties }) => properties.get(name)) : forms.map((f) => f.others);
    const allowed = schemas.flatMap((schema) => reader.formsOf(schema));
    // Models often write null for an argument that they mean to leave out.
    const isLeftOut = inner === null && !allowed.some(({ type }) => fitsType('null', type));
    return isLeftOut ? [] : [[name, asDeclared(inner, allowed, reader)]];
  });
  return Object.fromEntries(entries);
}
