/* How models that learnt other harnesses call each tool. A word is here only if it can mean nothing else. */
import { BASH, EDIT, JOB, PATCH } from '../../context/roles.ts';
import { rewordBash, rewordEdit, rewordPatch, rewordSearch, withIdLists, withTimeout } from './rewordings.ts';
import type { ToolDialect } from './understand.ts';

const [TEXT, NUMBER, FLAG, ANY] = [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }, {}];

const REMARKS = ['description', 'explanation', 'justification', 'reason', 'comment'];
const FOLDER = 'cwd dir directory working_dir working_directory';
const AGENT = 'agent_id id address name target';
const TIMEOUT_NAMES = { timeout_seconds: 'timeout_secs timeout_sec timeout_s' };
const TIMEOUTS = { timeout: NUMBER, timeout_ms: NUMBER };

export const TOOL_DIALECTS: Record<string, ToolDialect> = {
  [BASH]: {
    names: {
      ...TIMEOUT_NAMES,
      command: 'cmd script command_line',
      unconfined: 'dangerouslyDisableSandbox with_escalated_permissions',
      background: 'run_in_background is_background',
      workdir: FOLDER,
    },
    foreign: { ...TIMEOUTS, workdir: TEXT },
    reword: rewordBash,
    needless: [...REMARKS, 'login', 'yield_time_ms', 'max_output_tokens'],
  },
  [EDIT]: {
    names: {
      command: 'action operation',
      path: 'file_path file filename target_file absolute_path',
      file_text: 'content contents file_content text',
      old_str: 'old_string old_text old',
      new_str: 'new_string new_text new replacement',
      view_range: 'range lines line_range',
      start_line: 'offset line_start',
      end_line: 'line_end',
    },
    choices: { view: 'read cat show open list ls', create: 'write', str_replace: 'replace edit' },
    foreign: { start_line: NUMBER, end_line: NUMBER, limit: NUMBER, edits: { type: 'array' } },
    reword: rewordEdit,
    needless: REMARKS,
  },
  [PATCH]: {
    names: { patch: 'input patch_text diff content', workdir: FOLDER },
    foreign: { workdir: TEXT },
    reword: rewordPatch,
    needless: REMARKS,
  },
  [JOB]: {
    names: { id: 'job job_id shell shell_id bash_id task_id name', input: 'text chars stdin' },
    choices: { read: 'output status', write: 'send', stop: 'kill cancel' },
    needless: REMARKS,
  },
  search: {
    names: {
      query: 'pattern regex q',
      path: 'file_path file folder dir dir_path directory',
      glob: 'include globs file_pattern',
      ignore_case: '-i case_insensitive',
      context: '-C context_lines',
      before: '-B before_context',
      after: '-A after_context',
      line_numbers: '-n',
    },
    choices: { text: 'regex grep content', files: 'file glob', symbols: 'symbol' },
    foreign: { case_sensitive: FLAG, before: NUMBER, after: NUMBER, line_numbers: FLAG, output_mode: ANY },
    reword: rewordSearch,
  },
  browse: { names: { url: 'uri link address', query: 'q search search_query', part: 'page' } },
  spawn: { names: { task: 'prompt message', role: 'subagent_type agent_type', name: 'task_name' }, needless: REMARKS },
  send: { names: { to: `agent recipient ${AGENT}`, message: 'text content body' }, needless: ['summary'] },
  wait: {
    names: { ...TIMEOUT_NAMES, agents: `agent agent_ids ids targets ${AGENT}` },
    foreign: TIMEOUTS,
    reword: (input) => withIdLists(withTimeout(input)),
  },
  stop: { names: { agent: AGENT }, needless: REMARKS },
  orchestrate: { names: { plan: 'path file plan_path plan_file' } },
  skill: { names: { name: 'skill skill_name', file: 'path file_path' } },
  memory: { names: { text: 'note content query' }, choices: { add: 'save', read: 'list search', remove: 'delete' } },
  report: {
    names: { summary: 'message result' },
    choices: { done: 'success complete completed', failed: 'failure fail' },
    reword: withIdLists,
  },
};
