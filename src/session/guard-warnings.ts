import type { Config } from '../config/config.ts';
import { ROLE_TOOLS } from '../context/roles.ts';
import { isKnownTool } from '../context/tool-names.ts';

/** Warns of each unknown tool name in `approvals.ask`, a tool hook or a rule, and says what happens because of it. */
export function guardWarnings({ settings, rules }: Config): string[] {
  const { approvals, hooks, mcp } = settings;
  const toolsOf = (event: 'before_tool' | 'after_tool'): string[] => hooks[event].flatMap(({ tools }) => tools);
  const guards: [place: string, names: string[], outcome: string][] = [
    ['approvals.ask', approvals.ask, 'needs approval'],
    ['A before_tool hook', toolsOf('before_tool'), 'goes to that hook'],
    ['An after_tool hook', toolsOf('after_tool'), 'goes to that hook'],
    ['A rule', rules.flatMap(({ effect, tool }) => (effect === 'allow' ? [] : tool)), 'needs approval'],
  ];
  const unknown = guards.flatMap(([place, names, outcome]) =>
    [...new Set(names.filter((name) => !isKnownTool(name)))].map(
      (name) =>
        `${place} names "${name}", which is no tool, so every call that can change something ${outcome}. The tools are ${ROLE_TOOLS.join(', ')}.`,
    ),
  );
  const servers = Object.keys(mcp).map((name) => `mcp__${name.replaceAll(/[^\w-]/g, '_')}__`);
  const isServed = (name: string): boolean =>
    /[*|]/.test(name) || servers.some((start) => `${name}__`.startsWith(start));
  const unserved = approvals.ask.filter((name) => name.startsWith('mcp__') && !isServed(name));
  return [...unknown, ...unserved.map((name) => `approvals.ask names "${name}", and there is no such MCP server.`)];
}
