/* MCP servers that come from the program which starts a chat, such as an editor, and not from a config file. */
import type * as z from 'zod';
import { describeIssues, MycoError } from '../core/errors.ts';
import { CREDENTIAL_NAME, withAndWithoutScheme } from './provider-headers.ts';
import { mcpServerSchema, type Settings } from './schema.ts';

export type GivenMcpServers = Record<string, z.input<typeof mcpServerSchema>>;

type NamedValue = [name: string, value: string];

/** Adds the servers to the config, each in place of any of the same name, and their credentials to its secrets. */
export function addMcpServers(
  { settings, secrets }: { settings: Settings; secrets: string[] },
  servers: GivenMcpServers = {},
): void {
  for (const [name, given] of Object.entries(servers)) {
    const { data: server, error } = mcpServerSchema.safeParse(given);
    if (error) {
      const hint = 'Correct it in the settings of your editor.';
      throw new MycoError('UsageInvalid', `The MCP server "${name}" cannot be used: ${describeIssues(error)}.`, {
        hint,
      });
    }
    settings.mcp = { ...settings.mcp, [name]: server };
    secrets.push(...credentialsOf(server).filter(Boolean));
  }
}

/** The credentials in a server's settings, recognised by their names. Other values, such as a path, also occur in ordinary text. */
export function credentialsOf({ env = {}, headers = {}, args = [], url = '' }: GivenMcpServers[string]): string[] {
  const named = [...Object.entries(env), ...Object.entries(headers), ...flagsIn(args)];
  const inUrls = [url, ...args, ...named.map(([, value]) => value)].flatMap(valuesInUrl);
  return [...named, ...inUrls].flatMap(([name, value]) =>
    CREDENTIAL_NAME.test(name) ? withAndWithoutScheme(value) : [],
  );
}

/** Each `--name=value` and `--name value`. */
function flagsIn(args: string[]): NamedValue[] {
  return args.flatMap((word, index): NamedValue[] => {
    if (!word.startsWith('-')) return [];
    const at = word.indexOf('=');
    return [at < 0 ? [word, args[index + 1] ?? ''] : [word.slice(0, at), word.slice(at + 1)]];
  });
}

function valuesInUrl(text: string): NamedValue[] {
  if (!URL.canParse(text)) return [];
  const { password, searchParams } = new URL(text);
  return [['password', password], ...searchParams];
}
