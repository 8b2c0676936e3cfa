/* A rule of Claude Code applies always, or only to the `paths` of its front matter. */
import picomatch from 'picomatch';
import { isWithinGlobLimits } from '../../core/globs.ts';

const MOST_PATHS = 100;
const FRONT_MATTER = /^---[ \t]*\n(.*?)^---[ \t]*$/ms;
/** The value of `paths`, with the lines that belong to it. */
const PATHS = /^paths:(.*(?:\n[ \t#\]-].*)*)/m;
/** One item of a list, in which a comma between braces separates nothing. */
const ITEM = /(?:\{[^{}\n]*\}|[^,\n])+/g;

/** Whether a rule applies to an agent that has touched `paths`. A rule whose globs cannot be used always does. */
export function ruleApplies(text: string, paths: string[]): boolean {
  const globs = globsOf(text);
  if (globs.length === 0 || globs.length > MOST_PATHS || !globs.every(isWithinGlobLimits)) return true;
  // As in a .gitignore, a glob with no slash matches at any depth, and a folder stands for all that is in it.
  const patterns = globs
    .map((glob) => (glob.includes('/') ? glob.replace(/^\.?\/|\/$/g, '') : `**/${glob}`))
    .flatMap((glob) => (glob ? [glob, `${glob}/**`] : '**'));
  return paths.some((path) => path !== '' && picomatch.isMatch(path, patterns, { dot: true }));
}

/** The globs are not parsed as YAML, which rejects the common form of one that starts with `*` and has no quotes. */
function globsOf(text: string): string[] {
  const header = text.startsWith('---') ? FRONT_MATTER.exec(text)?.[1] : undefined;
  const value = (PATHS.exec(header ?? '')?.[1] ?? '').replace(/(?<!\S)#.*/g, '').trim();
  const items = (value.startsWith('[') ? value.slice(1, -1) : value).match(ITEM) ?? [];
  return items.map((item) => item.trim().replace(/^- +/, '').replace(/["']/g, '')).filter(Boolean);
}
