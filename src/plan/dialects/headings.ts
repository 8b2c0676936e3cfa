import { groupBy } from '../../core/maps.ts';
import { prefixOf } from '../labels.ts';
import { inListedOrder } from '../link-tasks.ts';
import { withAncestors } from '../outline.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import {
  boxedHeadings,
  labelledHeadings,
  sectionTasks,
  withoutNested,
  type TaskHeading,
} from '../task-from-section.ts';
import { holdsCriteria } from '../vocabulary.ts';
import { stepHeadings } from './plan-mode.ts';
import { isPrd } from './ralph.ts';

/** Reads a plan whose tasks are headings that start with a checkbox, or with ids of one series such as `US-001`. */
export function readHeadings(source: PlanSource): ReaderResult | undefined {
  const boxed = boxedHeadings(source);
  const headings = boxed.length > 0 ? boxed : seriesHeadings(source);
  return inListedOrder(isPrd(source) ? 'ralph' : 'headings', sectionTasks(headings, source));
}

/** Picks the series that is the work: user stories, or else the longest. Requirements and risks have ids too. */
function seriesHeadings(source: PlanSource): TaskHeading[] {
  const labelled = withoutNested(labelledHeadings(source).filter(({ label }) => prefixOf(label) !== ''));
  const work = labelled.filter(({ section }) => !holdsCriteria(section, source.outline));
  const series = groupBy(work, ({ label }) => prefixOf(label));
  const longest = [...series.values()].reduce((best, next) => (next.length > best.length ? next : best), []);
  const headings = series.get('us-') ?? series.get('us') ?? (longest.length > 1 ? longest : []);

  // If the plan also has "Step N" or "Phase N" sections, the series counts only if every such section holds part of it.
  const steps = stepHeadings(source);
  const divided = new Set(headings.flatMap(({ section }) => withAncestors(section)));
  return steps.every(({ section }) => divided.has(section)) ? headings : [];
}
