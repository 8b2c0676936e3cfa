/* Puts together the set-up of Claude Code and Codex: what applies now, what waits for trust, and what is left over. */
import type { ConfigSource } from '../layer.ts';
import type { Locations } from '../locations.ts';
import type { ToolRule } from '../tool-rule.ts';
import { emptyPart, type ClaudeHook, type UnloadedSetting, type SetUpPart } from './part.ts';
import { readSetUpParts } from './parts.ts';
import { subjectsOfRule, toolOfRule } from './permission-rules.ts';
import { GRANT_KINDS, readSetUpTrust, type SetUpGrant } from './set-up-trust.ts';

const MOST_WARNINGS = 10;

export interface SetUp {
  rules: ToolRule[];
  hooks: ClaudeHook[];
  env: Record<string, string>;
  /** The MCP servers, as layers of the config. */
  sources: ConfigSource[];
  disabledServers: string[];
  /** The commands that custom commands may run. */
  inlineCommands: string[];
  grants: (SetUpGrant & { isTrusted: boolean })[];
  /** Every file's contents, trusted or not. */
  parts: SetUpPart[];
  leftovers: (UnloadedSetting & Pick<SetUpPart, 'file' | 'owner'>)[];
  /** One for each guard that does not work as it was written. */
  warnings: string[];
}

export function loadSetUp(locations: Locations): SetUp {
  const parts = withoutDisabledHooks(readSetUpParts(locations));
  const isTrusted = readSetUpTrust(locations);
  const grants = parts.flatMap(grantsOf).map((grant) => ({ ...grant, isTrusted: isTrusted(grant) }));
  const waiting = grants.filter((grant) => !grant.isTrusted);
  const trusted = parts.map((part): SetUpPart => {
    const withheld = waiting
      .filter(({ file }) => file === part.file)
      .map(({ kind }) => [kind, emptyPart(part)[kind]] as const);
    return { ...part, ...Object.fromEntries(withheld) };
  });
  const rules = trusted.flatMap(rulesOf);
  const leftovers = parts.flatMap((part) =>
    [...part.leftovers, ...unclearRulesOf(part)].map((each) => ({ ...each, file: part.file, owner: part.owner })),
  );
  const warnings = [
    ...waiting.flatMap(({ file, owner, kind }) => {
      const guards = parts.find((part) => part.file === file)?.hooks.some(({ event }) => event === 'PreToolUse');
      if (kind !== 'hooks' || !guards) return [];
      return `${file}: its PreToolUse hooks guard nothing until you run \`${trustCommand(owner)}\`.`;
    }),
    ...leftovers.flatMap(({ file, what, note, isGuard }) => (isGuard ? `${file}: ${what}: ${note}` : [])),
  ];
  const unnamed = warnings.splice(MOST_WARNINGS).length;
  if (unnamed > 0)
    warnings.push(`${unnamed} more guards do not work as they were written. \`myco import\` lists them.`);
  return {
    rules,
    hooks: trusted.flatMap(({ hooks }) => hooks),
    env: Object.fromEntries(trusted.flatMap(({ env }) => Object.entries(env))),
    sources: trusted.flatMap(({ mcp, file }) =>
      isEmpty(mcp) ? [] : { layer: { mcp: { ...mcp } }, originOf: () => file },
    ),
    disabledServers: parts.flatMap(({ disabledServers }) => disabledServers),
    inlineCommands: trusted.flatMap(({ inlineCommands }) => inlineCommands),
    grants,
    parts,
    leftovers,
    warnings,
  };
}

export function trustCommand(owner: SetUpPart['owner']): string {
  return owner === 'user' ? 'myco trust --user' : 'myco trust';
}

/**
 * Drops the hooks that an imported set-up turns off. A project's settings can turn off the project's hooks, but not the user's,
 * which may guard against the project.
 */
function withoutDisabledHooks(parts: SetUpPart[]): SetUpPart[] {
  const isDisabledBy = (who: SetUpPart['owner']): boolean =>
    parts.findLast(({ owner, disablesHooks }) => owner === who && disablesHooks !== undefined)?.disablesHooks ?? false;
  const disabled = { user: isDisabledBy('user'), project: isDisabledBy('user') || isDisabledBy('project') };
  return parts.map((part) => (disabled[part.owner] ? { ...part, hooks: [] } : part));
}

function grantsOf(part: SetUpPart): SetUpGrant[] {
  const { file, owner } = part;
  return GRANT_KINDS.flatMap((kind) => (isEmpty(part[kind]) ? [] : { file, owner, kind, value: part[kind] }));
}

/** A part's rules. A deny or ask rule that cannot be understood becomes a rule that asks for every call of its tool. */
function rulesOf(part: SetUpPart): ToolRule[] {
  return (['deny', 'ask', 'allow'] as const).flatMap((effect) =>
    part[effect].flatMap((rule): ToolRule[] => {
      const origin = `\`${rule}\` in ${part.file}`;
      const subjects = subjectsOfRule(rule, effect);
      if (subjects) return subjects.map((subject) => ({ ...subject, effect, origin }));
      return effect === 'allow' ? [] : [{ effect: 'ask', tool: toolOfRule(rule), origin }];
    }),
  );
}

/** The deny and ask rules that cannot be understood. Such allow rules are not listed, since myco does not ask about those calls. */
function unclearRulesOf({ deny, ask }: SetUpPart): UnloadedSetting[] {
  const note = 'myco cannot tell which calls that means, so it asks for all that it may mean.';
  return [...deny, ...ask].flatMap((what) => (subjectsOfRule(what, 'ask') ? [] : { what, note, isGuard: true }));
}

function isEmpty(value: object): boolean {
  return Object.keys(value).length === 0;
}
