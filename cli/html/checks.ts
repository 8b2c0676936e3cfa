import type { CheckReport } from '../../src/internal.ts';
import { endOf } from '../../src/internal.ts';
import { commandResult, STAGE_LABELS } from '../wording.ts';
import { duration } from '../tui/format-numbers.ts';
import { markup, type Markup } from './markup.ts';

/** How much of the end of a command's output is shown. The end is where a test runner prints its verdict. */
const SHOWN_CHARACTERS = { failed: 16_000, passed: 2000 };

/** Lists the gates and commands that ran: failures first, then the rest in collapsed sections. */
export function checkList(checks: CheckReport[]): Markup {
  const trials = checks.filter(({ stage }) => stage === 'fail-first');
  const verdicts = checks.filter(({ stage }) => stage !== 'fail-first');
  const [failed, passed] = [verdicts.filter((check) => !check.passed), verdicts.filter((check) => check.passed)];
  const folded = (some: CheckReport[], what: string): Markup | false =>
    some.length > 0 &&
    markup`<details><summary>${some.length} ${what}</summary><div class="scroll">${some.map(checkEntry)}</div></details>`;
  return markup`${failed.length > 0 && markup`<div class="scroll">${failed.map(checkEntry)}</div>`}${folded(passed, 'passed')}
${folded(trials, "ran without a task's code, where a red gate is the good result")}`;
}

export function outputBlock(output: string, verdict: keyof typeof SHOWN_CHARACTERS): Markup {
  const shown = endOf(output, SHOWN_CHARACTERS[verdict]).toWellFormed();
  const cut = shown.length < output.length && '[The start is cut. `myco report --json` has it.]\n';
  return markup`<pre>${cut}${shown.trimEnd() || '(no output)'}</pre>`;
}

function checkEntry(check: CheckReport): Markup {
  const { tasks, stage, kind, command, passed, seconds, end, output } = check;
  const verdict = passed ? 'passed' : 'failed';
  const result = markup`<span class="${stage === 'fail-first' ? 'quiet' : verdict}">${commandResult(check)}</span>`;
  return markup`<details class="check"><summary>${result}
<b>${tasks.map((task) => task.slice(1)).join(', ')}</b> <code>${command}</code>
<span class="quiet">${kind === 'run' ? 'command' : `${kind} ${STAGE_LABELS[stage]}`}, ${duration(seconds)}, at ${duration(end)}</span></summary>
${outputBlock(output, verdict)}</details>`;
}
