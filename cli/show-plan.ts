import { stripVTControlCharacters } from 'node:util';
import { startPlan, type PlanOptions, type Result } from '../src/index.ts';
import { printJson, printStderr } from './output.ts';
import { showRun } from './show-run.ts';
import { preparationLine } from './tui/preparation-lines.ts';

/** Runs a plan to its end, and shows its progress and its result. */
export function showPlan(options: PlanOptions, json: boolean): Promise<Result> {
  const onPreparing: PlanOptions['onPreparing'] = (step, event) => {
    const line = preparationLine(step, event);
    if (line && json) printJson({ type: 'preparing', step, text: stripVTControlCharacters(line) });
    else if (line) printStderr(line);
  };
  return showRun((hooks) => startPlan({ ...options, ...hooks, onPreparing }), json, options);
}
