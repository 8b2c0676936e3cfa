import { createHash } from 'node:crypto';
import type { Form } from './form.ts';

/** Anthropic refuses a whole request for one property name that does not match. */
const ACCEPTED_NAME = /^[\w.-]{1,64}$/;

/** The names under which a model is shown the properties of a form, each with the name that the server declared. */
export function shownNames({ properties, required, others }: Form): Map<string, string> {
  // A required name with no schema is an argument too, unless no other keys are allowed.
  const declared = new Set([...properties.keys(), ...(others === false ? [] : required)]);
  const names = new Map<string, string>();
  for (const name of declared) {
    const plain = name.replace(/[^\w.-]+/g, '_');
    const isFree = plain === name || !(declared.has(plain) || names.has(plain));
    const hash = (): string => createHash('sha256').update(name).digest('hex').slice(0, 8);
    names.set(ACCEPTED_NAME.test(plain) && isFree ? plain : `${plain.slice(0, 55)}_${hash()}`, name);
  }
  return names;
}
