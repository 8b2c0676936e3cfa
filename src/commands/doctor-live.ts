/* The checks of `myco doctor --live`, which are the only ones that call a model. */
import type { Config } from '../config/config.ts';
import { dollars, promptTokens, type Usage } from '../core/usage.ts';
import { askServer } from '../models/local/ask-server.ts';
import { SERVERS, slotsOf } from '../models/local/servers.ts';
import { adoptReport, windowProblem } from '../models/local/window.ts';
import type { Model } from '../models/model.ts';
import { effortFor } from '../models/effort.ts';
import { roundTrip } from '../models/round-trip.ts';
import { toolsNamed } from '../tools/toolbox.ts';
import { ok, runCheck, type CheckResult, type Diagnosis } from './diagnosis.ts';

/** Tries the model with a tool call. Then asks a local model's server about it, since the server has loaded it by then. */
export async function diagnoseModel(model: Model, config: Config): Promise<Diagnosis[]> {
  const live = await runCheck('live', () => checkRoundTrip(model, config));
  const server = await checkServer(model);
  return server ? [live, { name: 'server', ...server }] : [live];
}

async function checkRoundTrip(model: Model, { settings }: Config): Promise<CheckResult> {
  if (model.externalAgent) {
    const message = `${model.externalAgent.profile.title} is an external agent, which --live does not try.`;
    return { status: 'warning', message, fix: 'Try it on a plan of one small task.' };
  }
  if (!model.provider) return ok(`No model is called: the replies are scripted, in ${model.id}.`);
  const tools = toolsNamed(['bash']).map((tool) => tool.spec());
  const idleSeconds = model.local?.idleSeconds ?? settings.limits.stream_idle_seconds;
  const started = performance.now();
  const { usage, hasAnswered } = await roundTrip(model, tools, effortFor(model, settings.effort), idleSeconds);
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  const message = `${model.name} called a tool and took its result, in ${seconds} s. ${describeCost(usage)}`;
  if (hasAnswered) return ok(message);
  const fix = 'If its agents send empty replies too, choose another `--model`.';
  return { status: 'warning', message: `${message} But its answer was empty.`, fix };
}

function describeCost(usage: Usage): string {
  if (promptTokens(usage) === 0) return 'The provider counted no tokens, so the cost is unknown.';
  const cost = usage.costUsd === null ? 'an unknown cost, since the model has no known price' : dollars(usage.costUsd);
  return `It used ${promptTokens(usage)} tokens in and ${usage.outputTokens} out, for ${cost}.`;
}

async function checkServer(model: Model): Promise<CheckResult | undefined> {
  const report = await askServer(model, new AbortController().signal);
  if (typeof report === 'string' || !report.window || !model.local) return undefined;
  adoptReport(model, report);
  const problem = windowProblem(model);
  if (problem) return { status: 'failed', ...problem };
  const { configuredWindow, assumedSlots } = model.local;
  const slots = slotsOf(report, assumedSlots);
  const window = `a window of ${report.window.toLocaleString('en-US')} tokens`;
  const used = configuredWindow ? `, of which the config uses ${configuredWindow.toLocaleString('en-US')}` : '';
  const pace = slots === Infinity ? '' : ` Requests go ${slots} at a time.`;
  return ok(`${SERVERS[report.kind].title} gives it ${window}${used}.${pace}`);
}
