/* Reads the `hooks` of Claude Code's settings. */
import { existsSync } from 'node:fs';
import * as z from 'zod';
import { orElse } from '../../core/errors.ts';
import { LONGEST_TIMER_SECONDS } from '../schema.ts';
import { isTable } from '../toml-tables.ts';
import { scriptsRunBy } from './hook-scripts.ts';
import { askForEverything, CLAUDE_EVENTS, type ClaudeEvent, type SetUpPart } from './part.ts';

const MOST_HOOKS = 100;
const DEFAULT_TIMEOUT_SECONDS = 600;

const groupsSchema = z.array(
  z.object({ matcher: z.string().nullish(), hooks: z.array(z.looseObject({ type: z.string().default('command') })) }),
);

const commandSchema = z.object({
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  if: z.string().optional(),
  timeout: z.number().positive().default(DEFAULT_TIMEOUT_SECONDS),
  async: z.boolean().default(false),
});

export function readHookSettings(hooks: unknown, part: SetUpPart, project: string): void {
  if (!isTable(hooks)) return skip(part, 'hooks', 'It is not a table of events.', JSON.stringify(hooks));
  for (const [name, groups] of Object.entries(hooks)) {
    const event = CLAUDE_EVENTS.find((each) => each === name);
    if (event) readEvent(event, groups, part, project);
    else {
      const isGuard = /permissionrequest|^(pre|before)[-_]?tool/i.test(name);
      part.leftovers.push({ what: `hooks.${name}`, note: 'myco has no such event.', isGuard });
    }
  }
}

function readEvent(event: ClaudeEvent, value: unknown, part: SetUpPart, project: string): void {
  const what = `hooks.${event}`;
  const groups = groupsSchema.safeParse(value).data;
  if (!groups) return skip(part, what, 'It is not a list of matchers, each with its `hooks`.');
  const listed = groups.flatMap(({ matcher, hooks }) => hooks.map((hook) => ({ hook, matcher: matcher ?? '' })));
  if (listed.length > MOST_HOOKS) return skip(part, what, `It has more than ${MOST_HOOKS} hooks.`);
  const digests = new Map<string, string>();
  for (const { hook, matcher } of listed) {
    const fields = commandSchema.safeParse(hook).data;
    if (hook.type !== 'command') {
      const note = `A hook of the type "${hook.type}" does not run. Only commands do.`;
      part.leftovers.push({ what, note, isGuard: event === 'PreToolUse' });
    } else if (!fields) skip(part, what, 'A hook has no `command`, or a field of the wrong type.');
    else {
      const command = fields.args ? [fields.command, ...fields.args].map(quoted).join(' ') : fields.command;
      const note = doubtAbout(command, event);
      const isKnown = part.leftovers.some((each) => each.what === what && each.note === note);
      if (note && !isKnown) part.leftovers.push({ what, note });
      part.hooks.push({
        event,
        ...matcherOf(matcher, what, part),
        ...(fields.if && { condition: fields.if }),
        command,
        timeoutSeconds: Math.min(fields.timeout, LONGEST_TIMER_SECONDS),
        isAsync: fields.async,
        scripts: scriptsRunBy(command, project, digests),
      });
    }
  }
}

/** Why a hook will not do what its author meant, for the mistakes that shared set-ups often have. */
function doubtAbout(command: string, event: ClaudeEvent): string | undefined {
  const [, script] = /^(?:\w+ )?(\/[\w./-]+)(?= |$)/.exec(command) ?? [];
  if (script && !existsSync(script))
    return `A hook runs ${script}, which does not exist${event === 'PreToolUse' ? ', so it blocks its calls' : ''}.`;
  const [variable] = /\bCLAUDE_(TOOL|FILE)_\w+/.exec(command) ?? [];
  return variable && `A hook reads $${variable}, which is not set. The call is on its stdin, as JSON.`;
}

/** A matcher that cannot be understood matches everything, so that a guard still sees what it was meant for. */
function matcherOf(matcher: string, what: string, part: SetUpPart): { matcher: string; condition?: string } {
  if (matcher === '*') return { matcher: '' };
  if (/^[A-Z]\w+\([^|]*\)$/.test(matcher)) return { matcher: '', condition: matcher };
  if (
    orElse(
      undefined,
      () => new RegExp(matcher),
      (error) => error instanceof SyntaxError,
    )
  )
    return { matcher };
  part.leftovers.push({ what, note: `The matcher "${matcher}" is not a regular expression, so it matches all.` });
  return { matcher: '' };
}

function skip(part: SetUpPart, what: string, fault: string, text = what): void {
  if (text.includes('PreToolUse')) askForEverything(part, what, fault);
  else part.leftovers.push({ what, note: fault });
}

/** One word for the shell, in which only the project's folder is still expanded. */
function quoted(word: string): string {
  return `'${word.replaceAll("'", `'\\''`).replaceAll('${CLAUDE_PROJECT_DIR}', `'"$CLAUDE_PROJECT_DIR"'`)}'`;
}
