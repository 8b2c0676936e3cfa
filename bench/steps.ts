/* The steps of a worker, and how each harness's model says them in that harness's own tools. */
import type { Asked, Call } from './model.ts';

/** A step counts only if what it `shows` comes back to the model, or what it writes is in the file at the end. */
export type Step =
  | { does: 'view'; path: string; shows: string }
  | { does: 'search'; pattern: string; shows: string }
  | { does: 'run'; command: string; shows: string }
  | { does: 'edit'; path: string; line: string; text: string }
  | { does: 'create'; path: string; text: string }
  | { does: 'report' };

const DONE = { status: 'done', summary: 'Made the change, and checked it.' };
const EDITOR = 'str_replace_based_edit_tool';

/** The calls of one reply, for whichever harness has these tools. */
export function callsFor(steps: Step[], tools: Asked['tools']): Call[] {
  if (tools.has('exec')) return steps.length > 0 ? [{ name: 'exec', input: steps.map(asCodexCode).join('\n') }] : [];
  return steps.map(tools.has('Bash') ? asClaudeCall : tools.has('exec_command') ? asCodexCall : asMycoCall);
}

/** An edit must be of one line to one line, with no character that sed reads. */
export function asCommand(step: Step): string {
  switch (step.does) {
    case 'view':
      return `cat ${step.path}`;
    case 'search':
      return `rg -n '${step.pattern}' .`;
    case 'run':
      return step.command;
    case 'edit':
      return `sed -i 's/${step.line}/${step.text}/' ${step.path}`;
    case 'create':
      return `cat > ${step.path} <<'END'\n${step.text}\nEND`;
    case 'report':
      return ':';
  }
}

/** The libraries and Pi have the same `bash`. */
function asMycoCall(step: Step): Call {
  switch (step.does) {
    case 'view':
      return { name: EDITOR, input: { command: 'view', path: step.path } };
    case 'search':
      return { name: 'search', input: { query: step.pattern } };
    case 'run':
      return { name: 'bash', input: { command: step.command } };
    case 'edit':
      return {
        name: EDITOR,
        input: { command: 'str_replace', path: step.path, old_str: step.line, new_str: step.text },
      };
    case 'create':
      return { name: EDITOR, input: { command: 'create', path: step.path, file_text: `${step.text}\n` } };
    case 'report':
      return { name: 'report', input: DONE };
  }
}

/** Claude Code has no tool for a search. */
function asClaudeCall(step: Step): Call {
  switch (step.does) {
    case 'view':
      return { name: 'Read', input: { file_path: step.path } };
    case 'search':
    case 'run':
      return { name: 'Bash', input: { command: asCommand(step) } };
    case 'edit':
      return { name: 'Edit', input: { file_path: step.path, old_string: step.line, new_string: step.text } };
    case 'create':
      return { name: 'Write', input: { file_path: step.path, content: `${step.text}\n` } };
    case 'report':
      return { name: 'mcp__myco__report', input: DONE };
  }
}

/** Codex does everything by a command, and handles `apply_patch` itself. */
function asCodexCall(step: Step): Call {
  const cmd = 'text' in step ? `apply_patch <<'END'\n${asPatch(step)}\nEND` : asCommand(step);
  return { name: 'exec_command', input: { cmd, login: false, yield_time_ms: 30_000 } };
}

/** With OpenAI's recent models, Codex has its tools called from JavaScript. */
function asCodexCode(step: Step): string {
  if (step.does === 'report') return `text(await tools.mcp__myco__report(${JSON.stringify(DONE)}));`;
  if ('text' in step) return `text(await tools.apply_patch(${JSON.stringify(asPatch(step))}));`;
  return `text((await tools.exec_command(${JSON.stringify(asCodexCall(step).input)})).output);`;
}

function asPatch(step: Extract<Step, { text: string }>): string {
  const start = step.does === 'edit' ? `Update File: ${step.path}\n@@\n-${step.line}` : `Add File: ${step.path}`;
  return `*** Begin Patch\n*** ${start}\n${step.text.replace(/^/gm, '+')}\n*** End Patch`;
}
