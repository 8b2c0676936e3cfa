import { z } from 'zod';
import { isJsonObject, subschemas } from '../json.ts';
import { Rejection } from '../rejection.ts';
import { openAiSchemaFault } from '../tool-schema-rules.ts';
import type { OpenAiModel } from './models.ts';

// What Responses and Chat Completions have in common.

export function boundedString(max: number) {
  return z.string().min(1, 'empty string').max(max, `string too long: the maximum length is ${max}`);
}

export const functionName = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/, 'string does not match pattern');

export const functionDefinition = z.strictObject({
  name: functionName,
  description: z.string().nullish(),
  parameters: z.record(z.string(), z.unknown()).nullish(),
  strict: z.boolean().nullish(),
});

/** Content may be a string, which is short for one part of type `textType`. */
export function partsOf<Part extends z.ZodType>(textType: string, part: Part) {
  return z.preprocess(
    (value) => (typeof value === 'string' ? [{ type: textType, text: value }] : value),
    z.array(part),
  );
}

export function checkFunction({ name, parameters, strict }: z.infer<typeof functionDefinition>): void {
  if (!parameters) return;
  const invalid = (cause: string) =>
    new Rejection(`Invalid schema for function '${name}': ${cause}.`, { code: 'invalid_function_parameters' });
  if (parameters.type !== 'object') throw invalid("the root must have type 'object'");
  const fault = openAiSchemaFault(parameters);
  if (fault) throw invalid(fault);
  if (!strict) return;
  for (const { type, properties, required, additionalProperties } of subschemas(parameters)) {
    if (![type].flat().includes('object')) continue;
    if (additionalProperties !== false) throw invalid("'additionalProperties' must be false");
    const names = isJsonObject(properties) ? Object.keys(properties) : [];
    const optional = names.find((property) => ![required].flat().includes(property));
    if (optional !== undefined) throw invalid(`'required' must list every property. Missing '${optional}'`);
  }
}

export function checkEffort(effort: string | null | undefined, model: OpenAiModel): void {
  if (typeof effort === 'string' && !model.efforts.includes(effort)) {
    throw new Rejection(`Unsupported value: effort '${effort}' is not supported with this model.`, {
      code: 'unsupported_value',
    });
  }
}
