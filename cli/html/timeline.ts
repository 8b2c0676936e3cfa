import type { Report } from '../../src/index.ts';
import type { Activity, AgentReport, CheckReport, ActivitySpan } from '../../src/internal.ts';
import { duration } from '../tui/format-numbers.ts';
import { markup, type Markup } from './markup.ts';

/** Bars snap to this many columns, which bounds the size of a lane (one agent's row) however long the agent ran. */
const COLUMNS = 1000;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600];
const MAX_TICKS = 8;
/** With more agents than this, only the critical path is shown, and the full chart is in a collapsed section. */
const MAX_OPEN_LANES = 30;

type Shade = Activity | 'red';
type Bar = Omit<ActivitySpan, 'activity'> & { activity: Shade };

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
  const resumeMarks =
    resumes.length > 0 && markup`<path class="resume" d="${resumes.map((at) => `M${column(at)} 0v10`)}"/>`;
  const failures = checks.filter(({ passed, stage }) => !passed && stage !== 'fail-first');
  // Checks that belong to no task, such as the gate on the base, go in the root's lane.
  const rootChecks = checks.filter(({ tasks }) => tasks.length === 0);

  const lane = (agent: AgentReport): Markup => {
    const { path, parent, spans } = agent;
    const own = parent ? failures.filter(({ tasks }) => tasks.includes(path)) : rootChecks;
    return markup`<div class="lane${critical.has(path) && ' critical'}"><span title="${path}">${path}</span>
<svg viewBox="0 0 ${COLUMNS} 10" preserveAspectRatio="none">${barPaths([...spans, ...own.map(checkBar)], column)}${resumeMarks}</svg>
<span class="figure">${totalTime(agent)}</span></div>`;
  };
  const chart = (shown: AgentReport[]): Markup =>
    markup`<div class="scroll"><div class="lane axis"><span></span><svg>${ticks(length)}</svg><span></span></div>${shown.map(lane)}</div>`;
  const all = agents.filter(({ spans, parent }) => spans.length > 0 || !parent);
  const charts =
    all.length <= MAX_OPEN_LANES
      ? chart(all)
      : markup`${chart(all.filter(({ path, parent }) => critical.has(path) || !parent))}
<details><summary>All ${all.length} agents that ran</summary>${chart(all)}</details>`;
  return markup`<p class="legend">${Object.entries(LEGEND).map(([shade, name]) => markup`<span><i class="${shade}"></i>${name}</span>`)}
${critical.size > 0 && markup`<span class="critical">critical path</span>`}${resumeMarks && markup`<span>┆ stopped and resumed</span>`}</p>
${charts}`;
}

function checkBar({ kind, passed, seconds, end }: CheckReport): Bar {
  return { activity: passed ? (kind === 'setup' ? kind : 'gate') : 'red', start: end - seconds, end };
}

function totalTime({ spans }: AgentReport): string {
  return spans.length > 0 ? duration(spans.reduce((sum, { start, end }) => sum + end - start, 0)) : '';
}

/** One SVG path for each colour, in the order of the legend, with "waiting" drawn underneath the others. */
function barPaths(bars: Bar[], column: (seconds: number) => number): Markup[] {
  const rangesByActivity = new Map<string, [from: number, to: number][]>(
    ['waiting', ...Object.keys(LEGEND)].map((shade) => [shade, []]),
  );
  for (const [index, { activity, start, end }] of bars.entries()) {
    // A failed check, and an agent's first bar, get a minimum width so that they are always visible.
    const minWidth = activity === 'red' ? 3 : Number(index === 0);
    const from = Math.min(column(start), COLUMNS - minWidth);
    const to = Math.max(column(end), from + minWidth);
    const last = rangesByActivity.get(activity)?.at(-1);
    if (last?.[1] === from) last[1] = to;
    else if (to > from) rangesByActivity.get(activity)?.push([from, to]);
  }
  return [...rangesByActivity]
    .filter(([, list]) => list.length > 0)
    .map(([shade, list]) => {
      const [top, height] = shade === 'waiting' ? [4, 2] : [1, 8];
      const outline = list.map(([from, to]) => `M${from} ${top}H${to}v${height}H${from}z`).join('');
      return markup`<path class="${shade}" d="${outline}"><title>${shade === 'red' ? LEGEND.red : shade}</title></path>`;
    });
}

function ticks(length: number): Markup[] {
  const step = TICK_SECONDS.find((seconds) => length / seconds <= MAX_TICKS) ?? length / MAX_TICKS;
  // The last label needs room to its right.
  return Array.from({ length: Math.floor((0.95 * length) / step) + 1 }, (_, index) => {
    const x = `${((100 * index * step) / length).toFixed(2)}%`;
    return markup`<line x1="${x}" x2="${x}" y1="4" y2="20"/><text x="${x}" dx="4" y="14">${duration(index * step)}</text>`;
  });
}
