import type { CheckReport } from '../../src/internal.ts';
import { STAGES } from '../report-wording.ts';
import { duration } from '../tui/figures.ts';
import { markup, type Markup } from './markup.ts';

/** Of each output only the end is shown, where a test runner gives its verdict. */
const SHOWN_CHARACTERS = { failed: 16_000, passed: 2000 };
const FAILURES_SHOWN_OPEN = 3;

/** Failures first. The rest are folded away. */
export function checkList(checks: CheckReport[]): Markup {
  const [failed, passed] = [checks.filter((check) => !check.passed), checks.filter((check) => check.passed)];
  const rest = markup`<details><summary>${passed.length} passed</summary><div class="scroll">${passed.map((check) => entry(check, false))}</div></details>`;
  const failures = failed.map((check, index) => entry(check, index < FAILURES_SHOWN_OPEN));
  return markup`${failed.length > 0 && markup`<div class="scroll">${failures}</div>`}${passed.length > 0 && rest}`;
}

function entry({ tasks, stage, kind, command, passed, seconds, end, output }: CheckReport, isOpen: boolean): Markup {
  const verdict = passed ? 'passed' : 'failed';
  const shown = output.slice(-SHOWN_CHARACTERS[verdict]).toWellFormed();
  const cut = shown.length < output.length && '[The start is cut. `myco report --json` has it.]\n';
  return markup`<details class="check"${isOpen && markup` open`}><summary><span class="${verdict}">${verdict}</span>
<b>${tasks.map((task) => task.slice(1)).join(', ')}</b> <code>${command}</code>
<span class="quiet">${kind === 'run' ? 'command' : `${kind} ${STAGES[stage]}`}, ${duration(seconds)}, at ${duration(end)}</span></summary>
<pre>${cut}${shown.trimEnd() || '(no output)'}</pre></details>`;
}
