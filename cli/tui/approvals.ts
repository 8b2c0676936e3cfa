import type { ApprovalView, Result } from '../../src/index.ts';
import { oneLine, type Paint } from './text.ts';

const DENIAL_CAUSES = { user: 'you denied it', policy: 'no one was there to ask', timeout: 'no one answered in time' };

/** Shows the whole call, with control characters spelled out, so that the user approves exactly what will run. */
export function requestLines({ agent, tool, input, action, reason }: ApprovalView, paint: Paint): string[] {
  const call = tool === 'bash' ? action : `${tool} ${JSON.stringify(input)}`;
  const visible = call.replace(/[^\P{C}\n\t]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
  return [
    `${paint('yellow', `${agent} needs approval`)}, because ${reason}:`,
    ...visible.split('\n').map((line) => `  | ${line}`),
  ];
}

/** A request for approval, followed by the commands that answer it. */
export function approvalLines(approval: ApprovalView, paint: Paint): string[] {
  const commands = `  myco approve ${approval.id}    or    myco deny ${approval.id} --reason TEXT`;
  return [...requestLines(approval, paint), paint('dim', commands)];
}

export function denialLines({ denials }: Result, paint: Paint): string[] {
  return denials.map(({ agent, tool, action, reason, by }) => {
    return `${paint('yellow', `${agent} was denied`)} ${tool} \`${oneLine(action, 120)}\`: ${reason}, and ${DENIAL_CAUSES[by]}.`;
  });
}
