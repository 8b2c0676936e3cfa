import type { ClaudeEvent, ClaudeHook } from '../../config/set-up/part.ts';
import { subjectsOfRule } from '../../config/set-up/permission-rules.ts';
import { argumentOf } from '../../context/tool-names.ts';
import type { Warn } from '../../core/errors.ts';
import type { Outcome } from '../../core/outcome.ts';
import { paragraphs } from '../../core/text.ts';
import { restricts } from '../../tools/rule-match.ts';
import { readScript } from '../../tools/shell/syntax.ts';
import type { Alert } from '../alerts.ts';
import { resolveWorkFolder, type ToolCaller } from '../caller.ts';
import type { HookOutput } from './hook-output.ts';
import { matcherAccepts, runClaudeHooks, type HookSetting } from './run-hooks.ts';
import { inClaudeWords, type HookedCall } from './tool-input.ts';

const TOOL_EVENTS: ClaudeEvent[] = ['PreToolUse', 'PostToolUse', 'PostToolUseFailure'];

/**
 * Runs Claude Code's hooks at the matching points of a myco session. An agent in a worktree triggers only `PreToolUse`: the
 * other hooks expect the user's checkout, and would run a worker's unchecked files outside the sandbox.
 */
export class ClaudeHooks {
  constructor(
    private readonly hooks: ClaudeHook[],
    private readonly setting: HookSetting & { userHome: string },
  ) {}

  get watchesTools(): boolean {
    return this.hooks.some(({ event }) => TOOL_EVENTS.includes(event));
  }

  get isEmpty(): boolean {
    return this.hooks.length === 0;
  }

  beforeTool(agent: ToolCaller, call: HookedCall, signal?: AbortSignal): Promise<HookOutput> {
    return this.#runForTool('PreToolUse', agent, call, {}, signal);
  }

  async afterTool(
    agent: ToolCaller,
    { output = '', isError, ...call }: HookedCall & { output?: string; isError?: boolean },
    signal?: AbortSignal,
  ): Promise<HookOutput> {
    if (!this.#isInCheckout(agent)) return {};
    if (isError) return this.#runForTool('PostToolUseFailure', agent, call, { error: output }, signal);
    const filePath = inClaudeWords(call, folderOf(agent)).tool_input.file_path;
    const response = call.command
      ? { stdout: output, stderr: '', interrupted: false }
      : { filePath, output, success: true };
    return this.#runForTool('PostToolUse', agent, call, { tool_response: response }, signal);
  }

  promptSubmitted(prompt: string, signal?: AbortSignal): Promise<HookOutput> {
    return this.#run('UserPromptSubmit', undefined, { prompt }, signal);
  }

  /** `hasGoneBack` says whether a hook has already sent the agent back to work. */
  async agentEnds(
    agent: ToolCaller,
    outcome: Outcome,
    hasGoneBack: boolean,
    signal?: AbortSignal,
  ): Promise<HookOutput> {
    if (outcome.status !== 'done' || !agent.model || !this.#isInCheckout(agent)) return {};
    const facts = { cwd: folderOf(agent), stop_hook_active: hasGoneBack, last_assistant_message: outcome.summary };
    const { name } = agent.role;
    if (!agent.parent) return name === 'root' ? this.#run('Stop', undefined, facts, signal) : {};
    return this.#run('SubagentStop', name, { ...facts, agent_id: agent.address, agent_type: name }, signal);
  }

  /** Resolves with what the hooks have for the agents to read. */
  async sessionStarts(source: 'startup' | 'resume' | 'clear' | 'compact', signal?: AbortSignal): Promise<string> {
    const { context = '', block, stop } = await this.#run('SessionStart', source, { source }, signal);
    this.#warnOf(paragraphs(block, stop));
    return context;
  }

  /** Resolves with what the hooks have for the root to read once it is compacted. */
  async compacts(agent: ToolCaller, isAsked: boolean, focus: string, signal?: AbortSignal): Promise<string> {
    if (agent.parent) return '';
    const trigger = isAsked ? 'manual' : 'auto';
    const { block } = await this.#run('PreCompact', trigger, { trigger, custom_instructions: focus }, signal);
    this.#warnOf(block && `${block} A hook cannot prevent a compaction.`);
    return this.sessionStarts('compact', signal);
  }

  async notify({ kind, text }: Alert): Promise<void> {
    const type = kind === 'approval' ? 'permission_prompt' : 'idle_prompt';
    const facts = { message: text, title: 'myco', notification_type: type };
    // Warnings are dropped, since the session may have ended by the time that the hook does.
    await this.#run('Notification', type, facts, undefined, () => undefined);
  }

  /** Resolves with what failed, since nothing can be recorded any more. */
  async sessionEnds(reason: 'clear' | 'other'): Promise<string[]> {
    const warnings: string[] = [];
    await this.#run('SessionEnd', reason, { reason }, undefined, (warning) => warnings.push(warning));
    return warnings;
  }

  #runForTool(
    event: ClaudeEvent,
    agent: ToolCaller,
    call: HookedCall,
    more: object,
    signal?: AbortSignal,
  ): Promise<HookOutput> {
    const cwd = folderOf(agent);
    const words = inClaudeWords(call, cwd);
    const hooks = this.#hooksFor(event, words.tool_name).filter((hook) => this.#meetsCondition(hook, call, agent));
    const who = agent.parent && { agent_id: agent.address, agent_type: agent.role.name };
    return runClaudeHooks(hooks, { cwd, ...who, ...words, ...more }, this.setting, signal);
  }

  /** Whether a call meets a hook's condition. A condition that cannot be parsed or decided counts as met, so the hook runs. */
  #meetsCondition({ condition }: ClaudeHook, call: HookedCall, agent: ToolCaller): boolean {
    const subjects = condition === undefined ? undefined : subjectsOfRule(condition, 'ask');
    if (!subjects) return true;
    const { project, userHome: home } = this.setting;
    const { folder, writeRoot = project } = resolveWorkFolder(agent).workFolder;
    const { tool, input, command: line } = call;
    const command = line === undefined ? undefined : { line, isInFolder: true };
    const guarded = { tool, input, command, paths: [argumentOf(call, 'path') ?? []].flat() };
    const places = { folder, checkouts: [project, writeRoot], home };
    const script = command && readScript(command.line);
    return subjects.some((subject) => restricts({ ...subject, effect: 'ask', origin: '' }, guarded, script, places));
  }

  #run(
    event: ClaudeEvent,
    subject: string | undefined,
    facts: object,
    signal?: AbortSignal,
    warn: Warn = this.setting.warn,
  ): Promise<HookOutput> {
    return runClaudeHooks(this.#hooksFor(event, subject), facts, { ...this.setting, warn }, signal);
  }

  #hooksFor(event: ClaudeEvent, subject: string | undefined): ClaudeHook[] {
    return this.hooks.filter(
      (hook) => hook.event === event && (subject === undefined || matcherAccepts(hook, subject)),
    );
  }

  #isInCheckout(agent: ToolCaller | undefined): boolean {
    return !agent || (!agent.hasOwnFolder && !agent.workFolder?.host && this.#isInCheckout(agent.parent));
  }

  #warnOf(message: string | undefined): void {
    if (message) this.setting.warn(message);
  }
}

function folderOf(agent: ToolCaller): string {
  return resolveWorkFolder(agent).workFolder.folder;
}
