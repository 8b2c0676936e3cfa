import type * as acp from '@agentclientprotocol/sdk';
import type { ApprovalView, SessionEvent } from '../../src/index.ts';
import { fallBackTo, isNotBug } from '../../src/internal.ts';
import type { SessionConnection } from '../chat/session-connection.ts';
import { approvalLines, requestLines } from '../tui/approvals.ts';
import { progressLine } from '../tui/event-lines.ts';
import { oneLine, type Paint } from '../tui/text.ts';
import type { ConversationUpdates } from './conversation-updates.ts';
import type { ToolCallUpdates } from './tool-call-updates.ts';
import { asCodeBlock, verbatimContent, type SendUpdate } from './updates.ts';

const MAX_TITLE_CHARS = 200;
const OPTIONS: acp.PermissionOption[] = [
  { optionId: 'allow', name: 'Allow', kind: 'allow_once' },
  { optionId: 'deny', name: 'Deny', kind: 'reject_once' },
];

const unpainted: Paint = (_style, text) => text;

function optionsFor({ always }: ApprovalView): acp.PermissionOption[] {
  const name = `Always allow \`${always}\` outside the sandbox`;
  return always ? OPTIONS.toSpliced(1, 0, { optionId: 'always', name, kind: 'allow_always' }) : OPTIONS;
}

interface Question {
  withdraw: AbortController;
  /** The tool call that stands for the request, unless it is about a call that the editor already shows. */
  ownCallId: string | undefined;
  isAnsweredHere: boolean;
}

interface PermissionDeps {
  chat: SessionConnection;
  editor: acp.AgentContext;
  send: SendUpdate;
  calls: ToolCallUpdates;
  conversation: ConversationUpdates;
}

/** Passes the session's requests for approval to the editor. They can still be answered elsewhere, and the first answer wins. */
export class PermissionRequests {
  readonly #waiting = new Map<string, Question>();
  readonly #known = new Set<string>();

  constructor(private readonly deps: PermissionDeps) {}

  take(event: SessionEvent): void {
    if (event.type === 'approval.requested' && event.waits) this.ask(event);
    if (event.type !== 'approval.decided') return;
    this.#known.add(event.id);
    const isNews = !this.#waiting.get(event.id)?.isAnsweredHere && event.by !== 'interrupt';
    this.#settle(event.id, event.allowed ? 'completed' : 'failed');
    if (isNews) this.deps.conversation.note(progressLine(event, false) ?? '');
  }

  ask(approval: ApprovalView & { callId?: string }): void {
    const { id, agent, callId, action, tool } = approval;
    if (this.#known.has(id)) return;
    this.#known.add(id);
    const shown = agent === '/' && callId ? this.deps.calls.shown(callId) : undefined;
    const call: acp.ToolCall = shown ?? {
      toolCallId: `approval-${id}`,
      title: oneLine(`${agent} asks: ${action}`, MAX_TITLE_CHARS),
      kind: tool === 'bash' ? 'execute' : 'other',
      status: 'pending',
      rawInput: approval.input,
    };
    if (!shown) this.deps.send({ sessionUpdate: 'tool_call', ...call });
    // A title may be cut short, so the content has the whole call.
    const content = [verbatimContent(requestLines(approval, unpainted).join('\n')), ...(call.content ?? [])];
    const question = {
      withdraw: new AbortController(),
      ownCallId: shown ? undefined : call.toolCallId,
      isAnsweredHere: false,
    };
    this.#waiting.set(id, question);
    void this.#put(approval, { ...call, content }, question);
  }

  withdrawAll(): void {
    for (const id of this.#waiting.keys()) this.#settle(id, 'failed');
  }

  async #put(approval: ApprovalView, toolCall: acp.ToolCall, question: Question): Promise<void> {
    const { chat, editor, conversation } = this.deps;
    const { signal } = question.withdraw;
    const request: acp.RequestPermissionRequest = { sessionId: chat.id, toolCall, options: optionsFor(approval) };
    const response = await editor
      .request('session/request_permission', request, { cancellationSignal: signal })
      .catch(fallBackTo(undefined, isNotBug));
    if (signal.aborted) return;
    if (!response) return conversation.note(asCodeBlock(approvalLines(approval, unpainted).join('\n')));
    // An editor answers `cancelled` as it cancels the turn, which withdraws the request.
    if (response.outcome.outcome !== 'selected') return;
    question.isAnsweredHere = true;
    const always = response.outcome.optionId === 'always';
    const allowed = response.outcome.optionId === 'allow' || always;
    // The answer is refused if another has just come first.
    await chat.control.answer({ id: approval.id, allowed, always }).catch(fallBackTo(undefined));
  }

  #settle(id: string, status: acp.ToolCallStatus): void {
    const question = this.#waiting.get(id);
    this.#waiting.delete(id);
    question?.withdraw.abort();
    if (question?.ownCallId)
      this.deps.send({ sessionUpdate: 'tool_call_update', toolCallId: question.ownCallId, status });
  }
}
