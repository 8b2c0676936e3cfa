import type { Config } from '../config/config.ts';
import type { ToolRule } from '../config/tool-rule.ts';
import type { Warn } from '../core/errors.ts';
import { onlyAsks } from '../tools/approval-policy.ts';

/**
 * The rules of a Claude Code or Codex set-up that apply in a run. Rules that only ask are dropped if no one can answer: asking
 * would then deny the call, so settings that were written for another program would break a script that runs myco.
 */
export function rulesOfRun({ rules, settings }: Config, isAttended: boolean, warn: Warn): ToolRule[] {
  const asking = rules.find(onlyAsks);
  if (!asking || isAttended || settings.approvals.unattended === 'wait') return rules;
  warn(
    `No one is there to ask, so rules that ask do not apply, such as ${asking.origin}. Rules that deny do. To be asked, set \`approvals.unattended = "wait"\`.`,
  );
  return rules.filter((rule) => !onlyAsks(rule));
}
