// @ts-check
// Runs a plan, and follows its events: node run-plan.mjs PLAN [MODEL]
import { MycoError, startPlan } from 'myco';

const [plan = 'plan.md', model] = process.argv.slice(2);
const stop = new AbortController();
process.once('SIGINT', () => stop.abort());

try {
  const run = await startPlan({
    plan,
    model,
    signal: stop.signal,
    onEvent(event) {
      if (event.type === 'task.returned') console.log(`${event.task} goes back to work: ${event.error.message}`);
      if (event.type === 'task.ended') console.log(`${event.task} is ${event.status}.`);
    },
  });
  const { status, text } = await run.result;
  console.log(text);
  process.exitCode = status === 'done' ? 0 : 1;
} catch (error) {
  if (!(error instanceof MycoError)) throw error;
  console.error(`${error.message} ${error.hint}`);
  process.exitCode = 2;
}
