import type { IncomingHttpHeaders } from 'node:http';
import { subschemas } from '../json.ts';
import { Rejection } from '../rejection.ts';
import { anthropicSchemaFault } from '../tool-schema-rules.ts';
import type { ClaudeModel } from './models.ts';
import { thinkingOptionsOf, type MessagesRequest } from './request.ts';

const BINDING_BETA = 'thinking-binding-controls-2026-08-01';

/** The rules for everything in a request but its conversation. */
export function checkSettings(request: MessagesRequest, model: ClaudeModel, headers: IncomingHttpHeaders): void {
  checkHeaders(request, headers);
  if (request.max_tokens > model.maxOutput) {
    throw new Rejection(`max_tokens: ${request.max_tokens} > ${model.maxOutput}, the maximum for ${request.model}`);
  }
  checkThinkingAndEffort(request, model);
  checkTools(request, model);
  checkToolChoice(request, model);
}

function checkHeaders(request: MessagesRequest, headers: IncomingHttpHeaders): void {
  if (!headers['anthropic-version']) throw new Rejection('anthropic-version: header is required');
  const betas = String(headers['anthropic-beta'] ?? '').split(/\s*,\s*/);
  if (thinkingOptionsOf(request)?.block_binding && !betas.includes(BINDING_BETA)) {
    throw new Rejection('thinking.block_binding: Extra inputs are not permitted');
  }
}

function checkThinkingAndEffort({ thinking, output_config, max_tokens }: MessagesRequest, model: ClaudeModel): void {
  const effort = output_config?.effort;
  if (typeof effort === 'string' && !model.efforts.includes(effort)) {
    throw new Rejection(`output_config.effort: '${effort}' is not supported for this model`);
  }
  if (!thinking) return;
  if (!model.thinking.includes(thinking.type)) {
    throw new Rejection(`thinking.type: '${thinking.type}' is not supported for this model`);
  }
  if (thinking.type === model.cappedThinking && (effort === 'xhigh' || effort === 'max')) {
    throw new Rejection(`thinking.type: '${thinking.type}' needs effort 'high' or lower`);
  }
  if (thinking.type === 'enabled' && thinking.budget_tokens >= max_tokens) {
    throw new Rejection('`max_tokens` must be greater than `thinking.budget_tokens`');
  }
}

function checkTools({ tools }: MessagesRequest, model: ClaudeModel): void {
  if (new Set(tools.map((tool) => tool.name)).size < tools.length) {
    throw new Rejection('tools: Tool names must be unique');
  }
  for (const [index, { input_schema: schema }] of tools.entries()) {
    const path = `tools.${index}.input_schema`;
    const fault = anthropicSchemaFault(schema);
    if (fault) throw new Rejection(`${path}: ${fault}`);
    if (!model.allowsNullable && subschemas(schema).some((nested) => 'nullable' in nested)) {
      throw new Rejection(`${path}: 'nullable' is not a JSON Schema keyword`);
    }
  }
}

function checkToolChoice({ tool_choice: choice, tools, thinking }: MessagesRequest, model: ClaudeModel): void {
  if (choice?.type !== 'any' && choice?.type !== 'tool') return;
  if (!model.allowsForcedTools) throw new Rejection('tool_choice: forced tool use is not supported for this model');
  if (thinking?.type === 'enabled')
    throw new Rejection('tool_choice: tool use cannot be forced while thinking is enabled');
  if (!tools.some((tool) => choice.type !== 'tool' || tool.name === choice.name)) {
    throw new Rejection('tool_choice: the forced tool is not among `tools`');
  }
}
