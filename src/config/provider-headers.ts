/* The `headers` of a provider, whose values may name variables as `${NAME}`. */
import type { Problem } from './provider-problem.ts';

const VARIABLE = /\$\{(\w+)\}/g;
/** Matches the name of a header or variable that holds a credential. The "key" in "portkey", a gateway's name, does not count. */
export const CREDENTIAL_NAME = /auth|(?<!port)key|token|secret|passw|cookie|credential|signature|jwt/i;
const SENDABLE = /^[\t -~]*$/;

export interface ProviderHeaders {
  /** By name, in lower case. */
  headers: Record<string, string>;
  /** The variables that the header values name. Each is protected like an API key. */
  variables: string[];
  /** The values that are credentials, with and without a scheme such as `Bearer`. */
  secrets: string[];
  /** The headers that carry a credential, each with the variables that its value names. */
  credentialHeaders: { name: string; variables: string[] }[];
  problem: Problem | undefined;
}

export function resolveHeaders(
  provider: string,
  written: Record<string, string>,
  env: NodeJS.ProcessEnv,
): ProviderHeaders {
  const valueOf = (variable: string): string => env[variable]?.trim() ?? '';
  const entries = Object.entries(written).map(([name, template]) => ({
    name,
    value: template.replace(VARIABLE, (_, variable: string) => valueOf(variable)).trim(),
    variables: [...template.matchAll(VARIABLE)].map(([, variable = '']) => variable),
  }));
  const problems = entries.flatMap(({ name, value, variables }) => {
    const subject = `The header ${name} of [providers.${provider}]`;
    const unset = variables.find((variable) => !valueOf(variable));
    if (unset) return { message: `${subject} needs ${unset}, which is not set.`, hint: `Set ${unset}.` };
    const hint = 'Copy the value again: it may have picked up a line break.';
    return SENDABLE.test(value) ? [] : { message: `${subject} holds a character that no header may have.`, hint };
  });
  return {
    headers: Object.fromEntries(entries.map(({ name, value }) => [name.toLowerCase(), value])),
    variables: entries.flatMap(({ variables }) => variables),
    secrets: entries.flatMap(({ name, value }) => (CREDENTIAL_NAME.test(name) ? withAndWithoutScheme(value) : [])),
    credentialHeaders: entries.flatMap(({ name, variables }) =>
      CREDENTIAL_NAME.test(name) ? { name, variables } : [],
    ),
    problem: problems[0],
  };
}

export function withAndWithoutScheme(value: string): string[] {
  return [value, value.slice(value.indexOf(' ') + 1)];
}
