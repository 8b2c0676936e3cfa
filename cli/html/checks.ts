import type { CheckReport } from '../../src/internal.ts';
import { STAGE_LABELS } from '../wording.ts';
import { duration } from '../tui/format-numbers.ts';
import { markup, type Markup } from './markup.ts';

/** How much of the end of a command's output is shown. The end is where a test runner prints its verdict. */
const SHOWN_CHARACTERS = { failed: 16_000, passed: 2000 };
const FAILURES_SHOWN_OPEN = 3;

/** Lists the gates and commands that ran: failures first, then the passes in a collapsed section. */
export function checkList(checks: CheckReport[]): Markup {
  const [failed, passed] = [checks.filter((check) => !check.passed), checks.filter((check) => check.passed)];
  const rest = markup`<details><summary>${passed.length} passed</summary><div class="scroll">${passed.map((check) => checkEntry(check, false))}</div></details>`;
  const failures = failed.map((check, index) => checkEntry(check, index < FAILURES_SHOWN_OPEN));
  return markup`${failed.length > 0 && markup`<div class="scroll">${failures}</div>`}${passed.length > 0 && rest}`;
}

function checkEntry(check: CheckReport, isOpen: boolean): Markup {
  const { tasks, stage, kind, command, passed, seconds, end, output } = check;
  const verdict = passed ? 'passed' : 'failed';
  const shown = output.slice(-SHOWN_CHARACTERS[verdict]).toWellFormed();
  const cut = shown.length < output.length && '[The start is cut. `myco report --json` has it.]\n';
  return markup`<details class="check"${isOpen && markup` open`}><summary><span class="${verdict}">${verdict}</span>
<b>${tasks.map((task) => task.slice(1)).join(', ')}</b> <code>${command}</code>
<span class="quiet">${kind === 'run' ? 'command' : `${kind} ${STAGE_LABELS[stage]}`}, ${duration(seconds)}, at ${duration(end)}</span></summary>
<pre>${cut}${shown.trimEnd() || '(no output)'}</pre></details>`;
}
