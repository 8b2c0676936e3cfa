import type { McpSettings } from '../config/schema.ts';

const VARIABLE = /\$\{(\w+)(?::-([^}]*))?\}/g;

export interface ServerEnvironment {
  cwd: string;
  /** The environment for servers. It has no model keys except those in `shell.pass_env`, so `${NAME}` in a setting cannot leak any other. */
  env: NodeJS.ProcessEnv;
  /** `$MYCO_HOME`, which holds the sign-ins. */
  home: string;
  /** What is redacted from everything that is recorded. Each token is added as soon as it is known. */
  secrets: string[];
}

/** Fills in `${NAME}` and `${NAME:-default}` in a server's setting. */
export function expandVariables(value: string, env: NodeJS.ProcessEnv): string {
  return value.replace(VARIABLE, (_, name: string, fallback?: string) => {
    const found = env[name] || fallback;
    if (found === undefined) throw new Error(`$${name} is not set, or holds a model key`);
    return found;
  });
}

export function expandTable(table: Record<string, string>, env: NodeJS.ProcessEnv): Record<string, string> {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, expandVariables(value, env)]));
}

/** Whether the config gives the server a token, in which case OAuth is not used. */
export function hasOwnAuthorization({ headers }: McpSettings): boolean {
  return Object.keys(headers).some((name) => name.toLowerCase() === 'authorization');
}
