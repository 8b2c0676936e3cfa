/* What the CLI needs besides the library. The package does not export this file, so it may change. */
import type { ChatInputSources } from './commands/chat-input-sources.ts';
import type { MemoryFolder } from './context/memory.ts';
import type { ChatOptions } from './session/options.ts';

export { BUILT_IN_AGENT_NAMES } from './config/agent-profiles.ts';
export {
  fallBackTo,
  isBug,
  isExpected,
  isNotBug,
  NoKey,
  NoModel,
  NoModelOrKey,
  NotStarted,
  orElse,
} from './core/errors.ts';
export { clockTime } from './core/clock-time.ts';
export { type Content, type ReplyDraft, EFFORTS, type ToolCall, textOf } from './core/messages.ts';
export { endOf, startOf } from './core/cuts.ts';
export { countChanges, diffOfFragment, diffOfTexts, hunksWithin, type FileDiff } from './core/file-diff.ts';
export { findProgram } from './core/find-program.ts';
export { parseJson } from './core/json.ts';
export { fromHome } from './core/paths.ts';
export { shellWord } from './core/shell-word.ts';
export { plural, someOf } from './core/text.ts';
export { dollars, promptTokens } from './core/usage.ts';
export type { WorkerEvent, WorkerOptions } from './fleet/worker/options.ts';
export type { UncommittedChanges } from './git/uncommitted-changes.ts';
export { closestName } from './plan/closest-name.ts';
export type { CheckReport } from './report/session-history.ts';
export type { Step } from './report/critical-path.ts';
export type { AgentReport, TaskReport } from './report/report.ts';
export type { Author } from './report/line-origin.ts';
export type { Activity, ActivitySpan } from './report/timeline.ts';
export type { LineQuery, Provenance } from './report/why.ts';
export { hitTexts, SEARCH_MODES, type Findings, type SearchMode } from './search/findings.ts';
export { throttleProgress, progressText } from './search/progress.ts';
export type { SearchProgress } from './search/protocol.ts';
export type { CleanOptions, Cleaning } from './commands/clean.ts';
export type { ChatInputSources } from './commands/chat-input-sources.ts';
export type { NewSetting } from './config/add-setting.ts';
export type { WaysToStart } from './commands/ways-to-start.ts';
export type { ControlConnection } from './session/control/socket.ts';
export type { Diagnosis } from './commands/diagnosis.ts';
export type { DoctorOptions } from './commands/doctor.ts';
export type { Spending } from './session/control/spending.ts';
export type { McpState } from './session/control/mcp-states.ts';
export type { ViewUpdate } from './session/control/view-update.ts';
export type { ChatOptions } from './session/options.ts';
export type { Setting } from './commands/config.ts';
export type { ImportItem } from './commands/import.ts';
export type { GivenMcpServers } from './config/given-mcp-servers.ts';
export type { HostView } from './session/control/views.ts';

/** Wraps a function so that its module is loaded only when the function is called. */
function lazy<Args extends unknown[], Value>(load: () => Promise<(...args: Args) => Value | Promise<Value>>) {
  return async (...args: Args): Promise<Value> => (await load())(...args);
}

export const describePermissions = lazy(async () => (await import('./commands/permissions.ts')).describePermissions);
export const listHooks = lazy(async () => (await import('./commands/list-hooks.ts')).listHooks);
export type { ListedHook } from './commands/list-hooks.ts';
export const startChat = lazy(async () => (await import('./session/chat.ts')).startChat);
export const startDraft = lazy(async () => (await import('./session/draft.ts')).startDraft);
export const runWorker = lazy(async () => (await import('./fleet/entry.ts')).runWorker);
export const explainLine = lazy(async () => (await import('./report/why.ts')).explainLine);
export const search = lazy(async () => (await import('./commands/search.ts')).search);
export const listIndexed = lazy(async () => (await import('./commands/search.ts')).listIndexed);
export const addToIndex = lazy(async () => (await import('./commands/search.ts')).addToIndex);
export const dropFromIndex = lazy(async () => (await import('./commands/search.ts')).dropFromIndex);
export const clean = lazy(async () => (await import('./commands/clean.ts')).clean);
export const findWaysToStart = lazy(async () => (await import('./commands/ways-to-start.ts')).findWaysToStart);
export const addSetting = lazy(async () => (await import('./config/add-setting.ts')).addSetting);
export const listMcpServers = lazy(async () => (await import('./commands/doctor-mcp.ts')).listMcpServers);
export const listHosts = lazy(async () => (await import('./commands/list-hosts.ts')).listHosts);
export const diagnose = lazy(async () => (await import('./commands/doctor.ts')).diagnose);
export const describeConfig = lazy(async () => (await import('./commands/config.ts')).describeConfig);
export const importSetUp = lazy(async () => (await import('./commands/import.ts')).importSetUp);
export const trustProject = lazy(async () => (await import('./commands/config.ts')).trustProject);
export const pendingTrust = lazy(async () => (await import('./commands/config.ts')).pendingTrust);
export const sessionsByLastUse = lazy(async () => (await import('./session/last-used.ts')).sessionsByLastUse);
export const signInToMcp = lazy(async () => (await import('./commands/mcp-sign-in.ts')).signInToMcp);
export const signOutOfMcp = lazy(async () => (await import('./commands/mcp-sign-in.ts')).signOutOfMcp);

export async function openChatInputSources(options: ChatOptions = {}): Promise<ChatInputSources> {
  return new (await import('./commands/chat-input-sources.ts')).ChatInputSources(options);
}

/** The notes that agents have kept, of this project and of the user. */
export async function readMemory(): Promise<MemoryFolder[]> {
  const [{ Memory }, { locate }] = await Promise.all([import('./context/memory.ts'), import('./config/locations.ts')]);
  return new Memory(locate(process.cwd(), process.env)).list();
}

export async function serveHost(): Promise<never> {
  const { HOST_PROGRAM } = await import('./session/program-paths.ts');
  return (await import('./hosts/program/stdio-server.ts')).serveHost(HOST_PROGRAM);
}
