import { validateHeaderName, validateHeaderValue } from 'node:http';

const OUTER_WHITESPACE = /^[\t\n\r ]+|[\t\n\r ]+$/g;

/**
 * The part of `Headers` that the providers' SDKs use, which the build gives them in its place. The real one loads all of
 * Node's fetch in each thread, and sorts its entries whenever they are read.
 */
export class HeaderMap {
  readonly #values = new Map<string, string>();

  constructor(given: Iterable<[string, string]> | Record<string, string> = []) {
    for (const [name, value] of Symbol.iterator in given ? given : Object.entries(given)) this.append(name, value);
  }

  get(name: string): string | null {
    return this.#values.get(name.toLowerCase()) ?? null;
  }

  has(name: string): boolean {
    return this.#values.has(name.toLowerCase());
  }

  /** Throws a `TypeError`, which does not quote the value, if the header cannot be sent. */
  set(name: string, value: string): void {
    this.#values.set(name.toLowerCase(), checked(name, value));
  }

  append(name: string, value: string): void {
    const earlier = this.get(name);
    this.set(name, earlier === null ? value : `${earlier}, ${checked(name, value)}`);
  }

  delete(name: string): void {
    this.#values.delete(name.toLowerCase());
  }

  forEach(visit: (value: string, name: string) => void): void {
    for (const [name, value] of this) visit(value, name);
  }

  entries(): IterableIterator<[string, string]> {
    return this.#values.entries();
  }

  [Symbol.iterator](): IterableIterator<[string, string]> {
    return this.entries();
  }
}

function checked(name: string, value: unknown): string {
  const trimmed = String(value).replace(OUTER_WHITESPACE, '');
  validateHeaderName(name);
  validateHeaderValue(name, trimmed);
  return trimmed;
}
