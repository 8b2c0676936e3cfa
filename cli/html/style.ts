import { markup } from './markup.ts';

export const STYLE = markup`
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f6f8fa; --rule: #d8dee4; --ink: #1f2328; --quiet: #59636e;
  --good: #1a7f37; --bad: #cf222e; --warn: #8a5c00; --accent: #bc4c00;
  --setup: #a5aeb8; --model: #4184e4; --tools: #2fb0a0; --gate: #e3b341; --merge: #a77bf0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1117; --panel: #161b22; --rule: #30363d; --ink: #e6edf3; --quiet: #9198a1;
    --good: #3fb950; --bad: #ff6b61; --warn: #d29922; --accent: #f0883e; --setup: #636e7b;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 72rem; margin: 0 auto; padding: 1.5rem 2rem 3rem;
  background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif;
}
h1 { margin: 0; font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { margin: 1.75rem 0 0.5rem; font-size: 1.05rem; }
p { margin: 0.25rem 0; }
dl { display: flex; flex-wrap: wrap; gap: 0.5rem 2.5rem; margin: 1rem 0; }
dt { color: var(--quiet); font-size: 12px; }
dd { margin: 0; font-size: 1.2rem; font-weight: 600; }
code, pre { font: 12px/1.5 ui-monospace, monospace; }
pre { margin: 0.4rem 0; padding: 0.6rem 0.8rem; border-radius: 6px; background: var(--panel); }
pre, .prose { max-height: 20rem; overflow: auto; white-space: pre-wrap; overflow-wrap: anywhere; }
mark {
  padding: 0 0.45em; border: 1px solid; border-radius: 1em;
  background: none; color: var(--warn); font-size: 12px; white-space: nowrap;
}
summary { cursor: pointer; overflow-wrap: anywhere; }
.check { padding: 0.2rem 0; }
.scroll { max-height: 42rem; overflow: auto; }
.quiet, .pending { color: var(--quiet); }
.done, .passed { color: var(--good); }
.failed, .cancelled, .killed { color: var(--bad); }
.flagged, .skipped, .stopped, .paused { color: var(--warn); }
.running, .live { color: var(--model); }
.figure { text-align: right; font-variant-numeric: tabular-nums; }

ul { margin: 0; padding: 0; list-style: none; }
.attention li { margin: 0.5rem 0; padding: 0.1rem 0 0.1rem 0.8rem; border-left: 3px solid var(--tone); color: var(--ink); overflow-wrap: anywhere; }
.attention b { color: var(--tone); }
.attention pre { max-height: 11rem; }
.attention .question { --tone: var(--model); }
.attention .failed { --tone: var(--bad); }
.attention .flagged { --tone: var(--warn); }
.attention .assumption, .attention .follow-up { --tone: var(--quiet); }
.evidence li { display: grid; grid-template-columns: 9.5rem 6rem 1fr; gap: 0 0.6rem; padding: 0.1rem 0; }
.evidence b { font-weight: 500; }

table { width: 100%; border-collapse: collapse; }
th, td { padding: 0.3rem 0.6rem; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top; white-space: nowrap; }
th:first-child { padding-left: 0; }
thead th, .axis { position: sticky; top: 0; z-index: 1; background: var(--page); color: var(--quiet); font-size: 12px; font-weight: 400; }
.wide { width: 100%; min-width: 14rem; white-space: normal; overflow-wrap: anywhere; }
.tasks .scroll { max-height: none; }
.task > * { padding-bottom: 0; border-bottom: 0; }
.below td { padding: 0 0 0.4rem; font-size: 13px; white-space: normal; }
.below summary { color: var(--quiet); }
.below .evidence { margin: 0.3rem 0; padding: 0.4rem 0.8rem; border-radius: 6px; background: var(--panel); }
.share { width: 5rem; height: 0.6rem; fill: var(--model); }

.legend { display: flex; flex-wrap: wrap; gap: 0 1.1rem; color: var(--quiet); font-size: 12px; }
.legend i { display: inline-block; width: 0.8em; height: 0.8em; margin-right: 0.4em; border-radius: 2px; background: var(--shade); }
.lane { display: grid; grid-template-columns: minmax(5rem, 15%) 1fr 4rem; gap: 0.6rem; height: 22px; align-items: center; }
.lane:not(.axis) { content-visibility: auto; }
.lane:not(.axis):hover { background: var(--panel); }
.lane span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.lane svg { width: 100%; height: 20px; }
.lane path { fill: var(--shade); shape-rendering: crispEdges; }
.lane .resume { stroke: var(--ink); stroke-dasharray: 2 2; vector-effect: non-scaling-stroke; }
.axis line { stroke: var(--rule); }
.axis text { fill: var(--quiet); }
.lane.critical span, .legend .critical { color: var(--accent); font-weight: 600; }
.setup, .waiting { --shade: var(--setup); }
.model { --shade: var(--model); }
.tools { --shade: var(--tools); }
.gate { --shade: var(--gate); }
.merge { --shade: var(--merge); }
.red { --shade: var(--bad); }
.legend .waiting { height: 0.25em; vertical-align: middle; }

@media (max-width: 44rem) {
  body { padding: 1rem; }
  dl { gap: 0.5rem 1.5rem; }
  .wide { min-width: 8rem; }
  .lane { grid-template-columns: 30% 1fr 3rem; }
  .axis svg { overflow: visible; }
  .share, .axis text:nth-of-type(even), .tasks thead { display: none; }
  .tasks table, .tasks tbody, .below, .below td { display: block; }
  .task { display: flex; flex-wrap: wrap; gap: 0 0.8rem; padding-top: 0.4rem; }
  .task > * { padding: 0; }
  .task .wide { order: 1; }
  .task .figure { color: var(--quiet); font-size: 12px; line-height: 21px; }
  .task .figure:nth-child(4)::before { content: 'tries: '; }
  .task .figure:nth-child(7)::after { content: ' tokens'; }
  .evidence li { grid-template-columns: auto 1fr; }
  .evidence .prose { grid-column: 1 / -1; }
}
`;
