import { posix } from 'node:path';
import type { Report, Usage } from '../../src/index.ts';
import { dollars, type Step, type TaskReport } from '../../src/internal.ts';
import { taskCaveats, describeChanges, taskOutcome } from '../wording.ts';
import { cost, duration, tokens } from '../tui/format-numbers.ts';
import { taskEvidence } from './evidence.ts';
import { markup, type Markup } from './markup.ts';

const WAIT_REASONS = { dependency: 'needed', turn: 'waited its turn behind', parent: 'was spawned after' };

export function taskTable(tasks: TaskReport[], session: Report['status']): Markup {
  const highestCost = Math.max(0, ...tasks.map(({ usage }) => usage.costUsd ?? 0));
  const rows = tasks.map((task) => {
    const { path, title, attempts, seconds, usage } = task;
    const outcome = taskOutcome(task, session);
    const numbers =
      seconds === null
        ? markup`<td colspan="6"></td>`
        : markup`${[String(attempts), describeChanges(task), duration(seconds)].map(numberCell)}${usageCells(usage, highestCost)}`;
    const caveats = taskCaveats(task).map((caveat) => markup` <mark>${caveat}</mark>`);
    return markup`<tr class="task"><th>${path.slice(1)}</th><td class="${outcome}">${outcome}</td><td class="wide">${title}${caveats}</td>${numbers}</tr>
<tr class="below"><td colspan="9">${taskEvidence(task)}</td></tr>`;
  });
  return markup`<div class="tasks">${table(['Task', 'Outcome', 'Title'], ['Tries', 'Changes', 'Time', 'Tokens', 'Cost', ''], rows)}</div>`;
}

export function criticalPathTable({ criticalPath, seconds }: Report): Markup {
  const row = ({ path, start, end, waitedFor }: Step): Markup => {
    const parent = posix.dirname(path);
    const why = waitedFor
      ? `${WAIT_REASONS[waitedFor.reason]} ${waitedFor.path}`
      : parent !== '/' && `is part of ${parent}`;
    const numbers = [duration(start), duration(end - start)].map(numberCell);
    return markup`<tr><th>${path}</th><td class="wide quiet">${why}</td>${numbers}${shareBar(end - start, seconds)}</tr>`;
  };
  return table(['Agent', 'Why it is here'], ['Began at', 'Took', ''], criticalPath.map(row));
}

/** Cost by agent: agents of unknown cost first, then the most expensive. */
export function agentTable({ agents }: Report): Markup {
  const rank = ({ costUsd }: Usage): number => costUsd ?? Number.MAX_VALUE;
  const callers = agents.filter(({ turns }) => turns > 0).sort((a, b) => rank(b.usage) - rank(a.usage));
  const highestCost = Math.max(0, ...callers.map(({ usage }) => usage.costUsd ?? 0));
  const rows = callers.map(
    ({ path, role, model, turns, usage }) =>
      markup`<tr><th>${path}</th><td>${role}</td><td class="wide quiet">${model}</td>${numberCell(String(turns))}${usageCells(usage, highestCost)}</tr>`,
  );
  return table(['Agent', 'Role', 'Model'], ['Turns', 'Tokens', 'Cost', ''], rows);
}

function table(names: string[], numbers: string[], rows: Markup[]): Markup {
  const headings = [
    names.map((name) => markup`<th>${name}</th>`),
    numbers.map((name) => markup`<th class="figure">${name}</th>`),
  ];
  return markup`<div class="scroll"><table><thead><tr>${headings}</tr></thead><tbody>${rows}</tbody></table></div>`;
}

function usageCells(usage: Usage, highestCost: number): Markup {
  const { costUsd } = usage;
  return markup`${numberCell(tokens(usage))}<td class="figure" title="${costUsd !== null && dollars(costUsd)}">${cost(usage)}</td>${shareBar(costUsd ?? 0, highestCost)}`;
}

function numberCell(text: string): Markup {
  return markup`<td class="figure">${text}</td>`;
}

function shareBar(part: number, whole: number): Markup {
  return markup`<td>${part > 0 && markup`<svg class="share"><rect width="${((100 * part) / whole).toFixed(1)}%" height="100%" rx="2"/></svg>`}</td>`;
}
