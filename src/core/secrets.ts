/** A shorter key is not redacted: it is a placeholder such as `not-needed`, which may also occur as ordinary text. */
const SHORTEST_SECRET = 12;
/** The placeholders in the manuals of llama.cpp and vLLM, which projects hold as ordinary text. */
const PLACEHOLDERS = ['sk-no-key-required', 'token-abc123'];

export type Redact = (text: string) => string;

/** Makes a function that redacts `secrets`. It reads the list at each call, since a session gains MCP servers' tokens as it runs. */
export function redactor(secrets: readonly string[]): Redact {
  const isSecret = (secret: string): boolean => secret.length >= SHORTEST_SECRET && !PLACEHOLDERS.includes(secret);
  return (text) =>
    secrets.filter(isSecret).reduce((result, secret) => result.replaceAll(secret, '[redacted key]'), text);
}

/** Redacts every string in a JSON value. */
export function redacted<T>(value: T, redact: Redact): T {
  return JSON.parse(redact(JSON.stringify(value))) as T;
}
