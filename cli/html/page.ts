import { createHash } from 'node:crypto';
import type { Report } from '../../src/index.ts';
import type { TaskReport } from '../../src/internal.ts';
import { itemsOfReport } from '../attention-items.ts';
import { countFlagged, selectedTasks } from '../wording.ts';
import { cost, duration, tokens } from '../tui/format-numbers.ts';
import { attentionList } from './attention.ts';
import { checkList } from './checks.ts';
import { evidenceList } from './evidence.ts';
import { markup, type Markup } from './markup.ts';
import { STYLE } from './style.ts';
import { agentTable, criticalPathTable, taskTable } from './tables.ts';
import { timeline } from './timeline.ts';

/** The style sheet's hash. The Content-Security-Policy allows nothing else, so even HTML that was not escaped could run or load nothing. */
const STYLE_HASH = createHash('sha256').update(STYLE.toString()).digest('base64');
const POLICY = markup`default-src 'none'; style-src 'sha256-${STYLE_HASH}'; base-uri 'none'; form-action 'none'`;

export function reportPage(report: Report): string {
  const { title, status, agents, checks, evidence, criticalPath } = report;
  const tasks = selectedTasks(report.tasks);
  const items = itemsOfReport({ ...report, tasks });
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · myco report</title>
<style>${STYLE}</style>
</head>
<body>
${header(report, tasks)}
${items.length > 0 && section('Needs you', attentionList(items))}
${tasks.length > 0 && section('Tasks', taskTable(tasks, status))}
${evidence.length > 0 && section('The merged whole', evidenceList(evidence))}
${section('Timeline', timeline(report))}
${criticalPath.length > 0 && section('Critical path', criticalPathTable(report))}
${checks.length > 0 && section('Gates and commands', checkList(checks))}
${agents.some(({ turns }) => turns > 0) && section('Cost by agent', agentTable(report))}
</body>
</html>
`.toString();
}

function header(report: Report, tasks: TaskReport[]): Markup {
  const { session, title, status, forkOf, startedAt, seconds, agents, usage, text, error } = report;
  const started = `${new Date(startedAt).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
  const done = tasks.filter((task) => task.status === 'done').length;
  const flagged = countFlagged(report);
  const fact = (name: string, value: Markup | string | number): Markup =>
    markup`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  return markup`<header><h1>${title}</h1>
<p class="quiet">myco session ${session}, ${forkOf ? `forked from ${forkOf}` : 'started'} ${started}</p>
<dl>${[
    fact('Status', markup`<span class="${status}">${status}</span>`),
    tasks.length > 0 && fact('Tasks done', `${done} of ${tasks.length}`),
    fact('Running time', duration(seconds)),
    fact('Agents', agents.length),
    fact('Tokens', tokens(usage)),
    fact('Cost', cost(usage)),
  ]}</dl>
<p class="prose">${text !== error?.message && text}</p>${flagged && markup`<p class="flagged"><b>${flagged}</b></p>`}</header>`;
}

function section(heading: string, body: Markup): Markup {
  return markup`<section><h2>${heading}</h2>${body}</section>`;
}
