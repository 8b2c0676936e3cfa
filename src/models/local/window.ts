/* Keeps requests within the window that a local server reports, and says how to enlarge one that is too small. */
import { MycoError, type ErrorInfo } from '../../core/errors.ts';
import type { Model, ModelRequest } from '../model.ts';
import { estimateTokens } from '../tokens.ts';
import { maxInputTokens, uncountedParts, type CountedPrefix } from '../worst-case.ts';
import { SERVERS, type ServerReport } from './servers.ts';

/** The system prompt and tools take about 2,500 tokens, and what a compaction keeps may take half of the window. */
const SMALLEST_WORKABLE = 8000;
/** The share of a window that a request may fill. The rest is for the reply, and for the error of an estimate. */
const INPUT_SHARE = 0.9;
/** The token estimate counts three digits as one token, but most open models use a token for each digit. */
const MISSED_TOKENS_PER_DIGIT = 2 / 3;

/** Gives the model the window that its server reports, unless the config sets one. */
export function adoptReport(model: Model, report: ServerReport): void {
  if (!model.local) return;
  model.local.report = report;
  model.contextWindow = model.local.configuredWindow ?? report.window ?? model.contextWindow;
  // The catalogue's output limit is for the hosted model, and vLLM refuses a limit that the window cannot hold.
  if (report.window && (model.maxOutputTokens ?? 0) >= report.window) model.maxOutputTokens = undefined;
}

/** What is wrong with the window that the model's server reports, if anything. */
export function windowProblem({ name, local }: Model): { message: string; fix: string } | undefined {
  const { configuredWindow, report } = local ?? {};
  const { kind, window } = report ?? {};
  if (!kind || !window) return undefined;
  const { title, fix, dropsOverflow } = SERVERS[kind];
  const fact = `${title} gives ${name} a window of ${tokens(window)}`;
  if (configuredWindow === undefined)
    return window < SMALLEST_WORKABLE ? { message: `${fact}, which is too small to work in.`, fix } : undefined;
  if (configuredWindow <= window) return undefined;
  const effect = dropsOverflow ? 'silently drops part of' : 'refuses';
  return {
    message: `${fact}, and ${effect} a longer conversation, but its \`context_window\` is ${tokens(configuredWindow)}.`,
    fix: `Remove or lower that setting. Or: ${fix}`,
  };
}

/** Whether the error is an overflow caused by a local server's window being too small, and so is not the task's fault. */
export function isServerToBlame(model: Model, { code }: ErrorInfo): boolean {
  return code === 'ContextWindowExceeded' && windowProblem(model) !== undefined;
}

/** Adds to an overflow error a hint on how to enlarge the window, if a local server sets that window. */
export function withServerFix(model: Model, error: ErrorInfo): ErrorInfo {
  const { report, configuredWindow } = model.local ?? {};
  if (error.code !== 'ContextWindowExceeded' || !report) return error;
  const fix = configuredWindow === undefined ? SERVERS[report.kind].fix : windowProblem(model)?.fix;
  return { ...error, hint: fix ?? error.hint };
}

/** An overflow error if the request is too long for a server that would silently drop the excess and not refuse it. */
export async function foreseenOverflow(
  { name, contextWindow, local }: Model,
  request: ModelRequest,
  counted: CountedPrefix | undefined,
): Promise<MycoError | undefined> {
  if (!contextWindow || !local?.report || !SERVERS[local.report.kind].dropsOverflow) return undefined;
  const room = contextWindow * INPUT_SHARE;
  if (maxInputTokens(request, counted) <= room) return undefined;
  const texts = uncountedParts(request.messages, counted).map((part) => (part.type === 'text' ? part.text : ''));
  const digits = texts.join('').replace(/\D/g, '').length;
  const size = (await estimateTokens(request, counted)) + Math.round(digits * MISSED_TOKENS_PER_DIGIT);
  if (size <= room) return undefined;
  const message = `A request of about ${tokens(size)} leaves no room for a reply in the window of ${name}, which is ${tokens(contextWindow)}.`;
  return new MycoError('ContextWindowExceeded', message);
}

function tokens(count: number): string {
  return `${count.toLocaleString('en-US')} tokens`;
}
