/* Turns a permission rule of Claude Code, such as `Bash(git push:*)` or `Read(./.env)`, into rules of the approval policy. */
import type { ToolRule } from '../tool-rule.ts';

const RULE = /^([\w*.-]+)(?:\((.*)\))?$/s;
const FILE_TOOLS = /^(Read|Edit|Write|MultiEdit|Notebook(Edit|Read)|Glob|Grep|LS)$/i;

export type RuleSubject = Pick<ToolRule, 'tool' | 'command' | 'path' | 'domain'>;

/** What a rule is about. Undefined if it cannot be understood. */
export function subjectsOfRule(rule: string, effect: ToolRule['effect']): RuleSubject[] | undefined {
  const [, tool, inside = ''] = RULE.exec(rule.trim()) ?? [];
  const specifier = inside.trim();
  if (tool === undefined) return undefined;
  if (specifier === '' || specifier === '*' || /^PowerShell$/i.test(tool)) return [{ tool }];
  if (/^Bash$/i.test(tool)) return [{ tool, command: specifier }];
  if (FILE_TOOLS.test(tool)) return globsMeantBy(specifier, effect).map((path) => ({ tool, path }));
  if (/^WebFetch$/i.test(tool) && specifier.startsWith('domain:'))
    return [{ tool, domain: specifier.slice('domain:'.length) }];
  return undefined;
}

/** The tool that a rule starts with, or the whole rule if it starts with none. */
export function toolOfRule(rule: string): string {
  return /^\w+(?=\s*[(:])/.exec(rule.trim())?.[0] ?? rule.replace(/\W/g, '_');
}

/** Paths are written as in a .gitignore, except that `//` starts an absolute one. */
function globsMeantBy(specifier: string, effect: ToolRule['effect']): string[] {
  const path = specifier.replace(/(?<=[^/])\/$/, '');
  if (path.startsWith('//')) return [path.slice(1)];
  // One leading slash means the project's root, but is often meant as an absolute path. A deny or ask rule covers both.
  if (path.startsWith('/')) return effect === 'allow' ? [`.${path}`] : [`.${path}`, path];
  return [path.includes('/') || path === '~' ? path : `**/${path}`];
}
