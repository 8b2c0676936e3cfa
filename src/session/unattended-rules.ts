import type { Config } from '../config/config.ts';
import type { ToolRule } from '../config/tool-rule.ts';
import type { Warn } from '../core/errors.ts';
import { onlyAsks } from '../tools/approval-policy.ts';

/**
 * The rules of a Claude Code or Codex set-up that hold in a run. Where no one can answer, a question is a refusal, and a file that
 * was written for another program would stop a script that has always worked.
 */
export function rulesOfRun({ rules, settings }: Config, isAttended: boolean, warn: Warn): ToolRule[] {
  const asking = rules.find(onlyAsks);
  if (!asking || isAttended || settings.approvals.unattended === 'wait') return rules;
  warn(
    `No one is there to ask, so rules that ask do not apply, such as ${asking.origin}. Rules that deny do. To be asked, set \`approvals.unattended = "wait"\`.`,
  );
  return rules.filter((rule) => !onlyAsks(rule));
}
