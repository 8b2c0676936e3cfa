/* Decides whether a `ToolRule` is about a call. */
import { posix } from 'node:path';
import type { ToolRule } from '../config/tool-rule.ts';
import { EDIT } from '../context/roles.ts';
import { argumentOf, coversCall, isKnownTool } from '../context/tool-names.ts';
import { isWithinGlobLimits } from '../core/globs.ts';
import { fromHome } from '../core/paths.ts';
import { globsOf, matcherOfGlobs, type RuleRoots } from '../core/rule-globs.ts';
import type { GuardedCall } from './guarded-call.ts';
import { amountsTo, isSpelled, matchesWildcards, mayAmountTo } from './shell/command-pattern.ts';
import { foldersOf } from './shell/dangers.ts';
import { assumingHome, filesChangedBy, filesReadBy } from './shell/file-arguments.ts';
import type { Script } from './shell/syntax.ts';

/** Where the paths of a call and of a rule start from. */
export interface RulePlaces extends RuleRoots {
  folder: string;
}

/** Whether a rule that denies or asks is about the call. `maybe` if that cannot be told before it runs. */
export function restricts(
  rule: ToolRule,
  call: GuardedCall,
  script: Script | undefined,
  places: RulePlaces,
): 'yes' | 'maybe' | undefined {
  const { tool, command, path, domain } = rule;
  const isCovered = coversCall([tool], call);
  if (!isKnownTool(tool)) return isCovered ? 'maybe' : undefined;
  if (path !== undefined) {
    if (!isWithinGlobLimits(path)) return isCovered ? 'maybe' : undefined;
    const isAboutFiles = isCovered || (guardsReading(rule) && call.paths !== undefined);
    const named = [...(isAboutFiles ? (call.paths ?? []) : []), ...(script ? pathsIn(script, rule, places) : [])];
    return named.some(pathMatcher(path, places)) ? 'yes' : undefined;
  }
  if (!isCovered) return undefined;
  if (domain !== undefined) {
    const host = hostIn(call);
    if (host === undefined) return 'maybe';
    return [domain, `*.${domain}`].some((each) => matchesWildcards(each.toLowerCase(), host)) ? 'yes' : undefined;
  }
  if (command === undefined) return 'yes';
  if (!script) return 'maybe';
  const line = { words: (call.command?.line ?? '').trim().split(/\s+/) };
  if (isSpelled(command, line) || script.programs.some((program) => amountsTo(command, program))) return 'yes';
  return script.programs.some((program) => mayAmountTo(command, program)) ? 'maybe' : undefined;
}

/** Whether a rule allows the whole of a call. A rule with a `command` is about one program, and allows no call by itself. */
export function allows({ tool, command, path, domain }: ToolRule, call: GuardedCall, places: RulePlaces): boolean {
  if (command !== undefined || !isKnownTool(tool) || !coversCall([tool], call)) return false;
  if (domain !== undefined) return matchesWildcards(domain.toLowerCase(), hostIn(call) ?? '');
  if (path === undefined) return true;
  const { paths = [] } = call;
  return paths.length > 0 && isWithinGlobLimits(path) && paths.every(pathMatcher(path, places));
}

/** Whether a rule is about reading files. What may not be read may not be edited or searched either. */
export function guardsReading({ tool }: ToolRule): boolean {
  return coversCall([tool], { tool: EDIT, input: { command: 'view' } });
}

function pathMatcher(glob: string, places: RulePlaces): (path: string) => boolean {
  const matches = matcherOfGlobs(globsOf(glob, places));
  return (path) => matches(posix.resolve(places.folder, fromHome(path, places.home)));
}

/** The paths that a script visibly reads (for a rule on reading) or changes (for a rule on editing). The sandbox guards the rest. */
function pathsIn(script: Script, rule: ToolRule, { folder, home }: RulePlaces): string[] {
  const isRead = guardsReading(rule);
  if (!isRead && !coversCall([rule.tool], { tool: EDIT })) return [];
  const words = [...script.writes, ...script.programs.flatMap(isRead ? filesReadBy : filesChangedBy)];
  const paths = words.map((word) => assumingHome(word, home));
  return foldersOf(script, folder).flatMap((from) => paths.map((path) => posix.resolve(from, path)));
}

function hostIn(call: GuardedCall): string | undefined {
  const url = argumentOf(call, 'url') ?? '';
  const whole = url.includes('://') ? url : `https://${url}`;
  return URL.canParse(whole) ? new URL(whole).hostname.replace(/\.$/, '') : undefined;
}
