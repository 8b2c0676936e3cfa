import { createHash } from 'node:crypto';

/** OpenAI's and Gemini's limit for the name of a tool. */
const LONGEST_NAME = 64;

/** The name of a server's tool or prompt, in characters that every provider takes, and unlike those that are `taken`. */
export function qualifiedName(server: string, name: string, taken: ReadonlyMap<string, unknown>): string {
  const whole = `mcp__${server}__${name}`;
  const plain = whole.replace(/[^\w-]/g, '_');
  let candidate = plain;
  for (let seed = whole; candidate.length > LONGEST_NAME || taken.has(candidate); seed += '+') {
    const hash = createHash('sha256').update(seed).digest('hex').slice(0, 8);
    candidate = `${plain.slice(0, LONGEST_NAME - 9)}_${hash}`;
  }
  return candidate;
}
