import type { Reading, Source } from '../reader.ts';
import { familyOf } from '../labels.ts';
import { lineage } from '../outline.ts';
import { boxedHeadings, labelledHeadings, sectionTasks, unnested, type Headed } from '../section-task.ts';
import { linkInOrder } from '../stages.ts';
import { holdsChecks } from '../vocabulary.ts';
import { stepHeadings } from './plan-mode.ts';
import { isPrd } from './ralph.ts';

/** Headings that start with a checkbox, or with the ids of one series, such as `US-001`. */
export function readHeadings(source: Source): Reading | undefined {
  const boxed = boxedHeadings(source);
  const headings = boxed.length > 0 ? boxed : codedHeadings(source);
  if (headings.length === 0) return undefined;
  const drafts = sectionTasks(headings, source);
  linkInOrder(drafts);
  return { dialect: isPrd(source) ? 'ralph' : 'headings', drafts };
}

/** Requirements and risks have ids as well, so the work is the user stories, or else the longest series. */
function codedHeadings(source: Source): Headed[] {
  const series = new Map<string, Headed[]>();
  for (const heading of unnested(labelledHeadings(source).filter(({ label }) => familyOf(label) !== ''))) {
    if (holdsChecks(heading.section, source.outline)) continue;
    const members = series.get(familyOf(heading.label)) ?? [];
    members.push(heading);
    series.set(familyOf(heading.label), members);
  }
  const longest = [...series.values()].reduce((best, next) => (next.length > best.length ? next : best), []);
  const headings = series.get('us-') ?? series.get('us') ?? (longest.length > 1 ? longest : []);

  // In a plan of steps or phases, they are the work only if they are what those divide into.
  const steps = stepHeadings(source);
  const divided = new Set(headings.flatMap(({ section }) => lineage(section)));
  return steps.every(({ section }) => divided.has(section)) ? headings : [];
}
