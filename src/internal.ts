/*
 * What the CLI needs besides the library. The package does not export this file, so it may change. Each function loads, when it is
 * called, the module that implements and documents it.
 */
import type { MemoryFolder } from './context/memory.ts';
import type { WorkerOptions } from './fleet/worker/options.ts';
import type { LineQuery, Provenance } from './report/why.ts';
import type { Findings } from './search/findings.ts';
import type { CleanOptions, Cleaning } from './commands/clean.ts';
import type { Composer } from './commands/composer.ts';
import type { DoctorQuery, Finding } from './commands/doctor.ts';
import type { ChatOptions, DraftOptions, SessionQuery, Surroundings } from './session/options.ts';
import type { Run } from './session/run.ts';
import type { Configuration, Setting } from './commands/config.ts';
import type { IndexOptions, Registration, SearchOptions } from './commands/search.ts';
import type { HostView } from './session/control/views.ts';

export type { MemoryFolder } from './context/memory.ts';
export { fallBackTo, isBug, isExpected, isNotBug } from './core/errors.ts';
export { parseJson } from './core/json.ts';
export { type ReplyDraft, EFFORTS, type ToolCall, textOf } from './core/messages.ts';
export { dollars } from './core/usage.ts';
export type { WorkerEvent, WorkerOptions } from './fleet/worker/options.ts';
export type { CheckReport } from './report/session-history.ts';
export type { Step } from './report/critical-path.ts';
export type { AgentReport, TaskReport } from './report/report.ts';
export type { Author } from './report/line-origin.ts';
export type { Activity, ActivitySpan } from './report/timeline.ts';
export type { LineQuery, Provenance } from './report/why.ts';
export { hitText, SEARCH_MODES, type Findings, type SearchMode } from './search/findings.ts';
export { throttleProgress as inSteps, progressText } from './search/progress.ts';
export type { SearchProgress } from './search/protocol.ts';
export type { CleanOptions, Cleaning } from './commands/clean.ts';
export type { Composer } from './commands/composer.ts';
export type { ControlConnection } from './session/control/socket.ts';
export type { DoctorQuery, Finding } from './commands/doctor.ts';
export type { ViewUpdate } from './session/control/view-update.ts';
export type { ChatOptions, DraftOptions } from './session/options.ts';
export type { Configuration, Setting } from './commands/config.ts';
export type { IndexOptions, Registration, SearchOptions } from './commands/search.ts';
export type { HostView } from './session/control/views.ts';

export async function startChat(options: ChatOptions = {}): Promise<Run> {
  return (await import('./session/chat.ts')).startChat(options);
}

export async function openComposer(surroundings: Surroundings = {}): Promise<Composer> {
  return new (await import('./commands/composer.ts')).Composer(surroundings);
}

export async function startDraft(options: DraftOptions): Promise<Run> {
  return (await import('./session/draft.ts')).startDraft(options);
}

export async function explainLine(query: LineQuery): Promise<Provenance> {
  return (await import('./report/why.ts')).explainLine(query);
}

export async function search(options: SearchOptions): Promise<Findings> {
  return (await import('./commands/search.ts')).search(options);
}

export async function listIndexed(surroundings: Surroundings = {}): Promise<string[]> {
  return (await import('./commands/search.ts')).listIndexed(surroundings);
}

export async function addToIndex(options: IndexOptions = {}): Promise<Registration> {
  return (await import('./commands/search.ts')).addToIndex(options);
}

export async function dropFromIndex(options: IndexOptions = {}): Promise<string[]> {
  return (await import('./commands/search.ts')).dropFromIndex(options);
}

export async function clean(options: CleanOptions = {}): Promise<Cleaning> {
  return (await import('./commands/clean.ts')).clean(options);
}

export async function listHosts(query?: SessionQuery): Promise<HostView[]> {
  return (await import('./commands/list-hosts.ts')).listHosts(query);
}

export async function diagnose(query?: DoctorQuery): Promise<Finding[]> {
  return (await import('./commands/doctor.ts')).diagnose(query);
}

export async function describeConfig(surroundings?: Surroundings): Promise<Configuration> {
  return (await import('./commands/config.ts')).describeConfig(surroundings);
}

export async function trustProject(options?: Surroundings & { revoke?: boolean }): Promise<Setting[]> {
  return (await import('./commands/config.ts')).trustProject(options);
}

/** The notes that agents have kept, of this project and of the user. */
export async function readMemory({ cwd = process.cwd(), env = process.env }: Surroundings = {}): Promise<
  MemoryFolder[]
> {
  const [{ Memory }, { locate }] = await Promise.all([import('./context/memory.ts'), import('./config/locations.ts')]);
  return new Memory(locate(cwd, env)).list();
}

export async function serveHost(): Promise<never> {
  const { HOST_PROGRAM } = await import('./session/programs.ts');
  return (await import('./hosts/program/stdio-server.ts')).serveHost(HOST_PROGRAM);
}

export async function runWorker(options: WorkerOptions): Promise<void> {
  return (await import('./fleet/entry.ts')).runWorker(options);
}
