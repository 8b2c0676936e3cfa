import type { Report } from '../../src/index.ts';
import type { Activity, AgentReport, CheckReport, Span } from '../../src/internal.ts';
import { duration } from '../tui/figures.ts';
import { markup, type Markup } from './markup.ts';

/** Bars snap to this many columns, which bounds the size of a lane however long its agent ran. */
const COLUMNS = 1000;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600];
const MOST_TICKS = 8;
/** With more lanes than fit a screen, the critical path is shown first, and the whole is folded away. */
const MOST_LANES_IN_VIEW = 30;

type Shade = Activity | 'red';
type Bar = Omit<Span, 'activity'> & { activity: Shade };

const LEGEND: Record<Shade, string> = {
  setup: 'setup',
  model: 'model',
  tools: 'tools',
  gate: 'gate',
  merge: 'merge queue',
  waiting: 'waiting',
  red: 'failed check',
};

export function timeline(report: Report): Markup {
  const { agents, checks, criticalPath, resumes } = report;
  const length = Math.max(report.seconds, 0.001);
  const column = (seconds: number): number => Math.max(0, Math.round((seconds / length) * COLUMNS));
  const critical = new Set(criticalPath.map(({ path }) => path));
  const stops = resumes.length > 0 && markup`<path class="resume" d="${resumes.map((at) => `M${column(at)} 0v10`)}"/>`;
  const failures = checks.filter(({ passed }) => !passed);

  const lane = (agent: AgentReport): Markup => {
    const { path, parent, spans } = agent;
    // What is checked for no task in particular is shown as the root's.
    const own = parent ? failures.filter(({ tasks }) => tasks.includes(path)) : checks.filter(isOfNoTask);
    return markup`<div class="lane${critical.has(path) && ' critical'}"><span title="${path}">${path}</span>
<svg viewBox="0 0 ${COLUMNS} 10" preserveAspectRatio="none">${shapes([...spans, ...own.map(barOf)], column)}${stops}</svg>
<span class="figure">${lengthOf(agent)}</span></div>`;
  };
  const chart = (shown: AgentReport[]): Markup =>
    markup`<div class="scroll"><div class="lane axis"><span></span><svg>${ticks(length)}</svg><span></span></div>${shown.map(lane)}</div>`;
  const all = agents.filter(({ spans, parent }) => spans.length > 0 || !parent);
  const charts =
    all.length <= MOST_LANES_IN_VIEW
      ? chart(all)
      : markup`${chart(all.filter(({ path, parent }) => critical.has(path) || !parent))}
<details><summary>All ${all.length} agents that ran</summary>${chart(all)}</details>`;
  return markup`<p class="legend">${Object.entries(LEGEND).map(([shade, name]) => markup`<span><i class="${shade}"></i>${name}</span>`)}
${critical.size > 0 && markup`<span class="critical">critical path</span>`}${stops && markup`<span>┆ stopped and resumed</span>`}</p>
${charts}`;
}

function isOfNoTask({ tasks }: CheckReport): boolean {
  return tasks.length === 0;
}

function barOf({ kind, passed, seconds, end }: CheckReport): Bar {
  return { activity: passed ? (kind === 'setup' ? kind : 'gate') : 'red', start: end - seconds, end };
}

function lengthOf({ spans }: AgentReport): string {
  return spans.length > 0 ? duration(spans.reduce((sum, { start, end }) => sum + end - start, 0)) : '';
}

/** One path for each shade, in the order of the legend, with waiting underneath. */
function shapes(bars: Bar[], column: (seconds: number) => number): Markup[] {
  const runs = new Map<string, [from: number, to: number][]>(
    ['waiting', ...Object.keys(LEGEND)].map((shade) => [shade, []]),
  );
  for (const [index, { activity, start, end }] of bars.entries()) {
    // Neither a failure nor a whole agent may be too brief to see.
    const least = activity === 'red' ? 3 : Number(index === 0);
    const from = Math.min(column(start), COLUMNS - least);
    const to = Math.max(column(end), from + least);
    const last = runs.get(activity)?.at(-1);
    if (last?.[1] === from) last[1] = to;
    else if (to > from) runs.get(activity)?.push([from, to]);
  }
  return [...runs]
    .filter(([, list]) => list.length > 0)
    .map(([shade, list]) => {
      const [top, height] = shade === 'waiting' ? [4, 2] : [1, 8];
      const outline = list.map(([from, to]) => `M${from} ${top}H${to}v${height}H${from}z`).join('');
      return markup`<path class="${shade}" d="${outline}"><title>${shade === 'red' ? LEGEND.red : shade}</title></path>`;
    });
}

function ticks(length: number): Markup[] {
  const step = TICK_SECONDS.find((seconds) => length / seconds <= MOST_TICKS) ?? length / MOST_TICKS;
  // The last label needs room to its right.
  return Array.from({ length: Math.floor((0.95 * length) / step) + 1 }, (_, index) => {
    const x = `${((100 * index * step) / length).toFixed(2)}%`;
    return markup`<line x1="${x}" x2="${x}" y1="4" y2="20"/><text x="${x}" dx="4" y="14">${duration(index * step)}</text>`;
  });
}
