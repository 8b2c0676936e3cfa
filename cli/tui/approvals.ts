import * as z from 'zod';
import type { ApprovalView, Result } from '../../src/index.ts';
import { oneLine, type Paint } from './text.ts';

const DENIAL_CAUSES = { user: 'you denied it', policy: 'no one was there to ask', timeout: 'no one answered in time' };

const shownArguments = z
  .object({
    patch: z.string(),
    old_str: z.string(),
    new_str: z.string(),
    file_text: z.string(),
    insert_text: z.string(),
  })
  .extend({ replace_all: z.boolean(), unconfined: z.boolean(), reason: z.string() })
  .partial()
  .catch({});

/** Who asks. The root's path alone, `/`, would read as a stray character at the start of a sentence. */
export function askerName(path: string): string {
  return path === '/' ? 'The root agent' : path;
}

export function requestHeading({ agent, reason }: ApprovalView, paint: Paint): string {
  return `${paint('yellow', `${askerName(agent)} needs approval`)}, because ${oneLine(spelledOut(reason))}:`;
}

/** Shows the whole call, with control characters spelled out, so that the user approves exactly what will run. */
export function requestLines(approval: ApprovalView, paint: Paint): string[] {
  const { unconfined, reason } = shownArguments.parse(approval.input);
  return [
    requestHeading(approval, paint),
    ...spelledOut(callText(approval))
      .split('\n')
      .map((line) => `  | ${line}`),
    ...(unconfined && reason ? [`  Its reason: ${oneLine(spelledOut(reason))}`] : []),
  ];
}

function callText({ tool, input, action }: ApprovalView): string {
  if (tool === 'bash') return action;
  const { patch, old_str, new_str, file_text, insert_text, replace_all } = shownArguments.parse(input);
  if (tool === 'apply_patch' && patch) return `${action}\n${patch.trimEnd()}`;
  if (tool !== 'str_replace_based_edit_tool') return `${tool} ${JSON.stringify(input)}`;
  const signed = (sign: string, text = ''): string[] =>
    text
      ? text
          .replace(/\n$/, '')
          .split('\n')
          .map((line) => `${sign} ${line}`)
      : [];
  const title = replace_all ? `${action}, everywhere` : action;
  return [title, ...signed('-', old_str), ...signed('+', file_text || insert_text || new_str)].join('\n');
}

function spelledOut(text: string): string {
  return text.replace(/[^\P{C}\n\t]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** A request for approval, followed by the commands that answer it. */
export function approvalLines(approval: ApprovalView, paint: Paint): string[] {
  const commands = `  myco approve ${approval.id}    or    myco deny ${approval.id} --reason TEXT`;
  const always = approval.always
    ? [`  myco approve ${approval.id} --always    allows every \`${approval.always}\` outside the sandbox`]
    : [];
  return [...requestLines(approval, paint), ...[commands, ...always].map((line) => paint('dim', line))];
}

export function denialLines({ denials }: Result, paint: Paint): string[] {
  return denials.map(({ agent, tool, action, reason, by }) => {
    return `${paint('yellow', `${agent} was denied`)} ${tool} \`${oneLine(action, 120)}\`: ${reason}, and ${DENIAL_CAUSES[by]}.`;
  });
}
