/* Finds changes to CI and to git hooks that remove a check, or let it fail. Checks may move between the changed files. */

import type { ChangedFile, FileVersion } from '../../change.ts';
import type { Finding } from '../finding.ts';
import { withoutBomOrCr } from '../changed-lines.ts';
import { weakerOption } from './arguments.ts';
import { flattened, yamlMapping } from './formats.ts';
import { stepsOf } from './steps.ts';
import { INTERPRETERS, isCheckName, kindOfTool, toolUseOf, type ToolUse } from './tools.ts';

interface CiCheck extends ToolUse {
  kind: 'test' | 'lint';
  /** False if it is turned off, or its failure is ignored. */
  counts: boolean;
}

const YAML_PIPELINES = [
  /^\.(github|gitea|forgejo)\/(workflows\/[^/]+|actions\/.+\/action)\.ya?ml$/,
  /^(\.gitlab-ci|\.gitlab\/ci\/.+|\.circleci\/config|\.travis|\.?azure-pipelines.*|bitbucket-pipelines)\.ya?ml$/,
  /^(\.pre-commit-config|\.?lefthook)\.ya?ml$/,
];
const GIT_HOOK = /^\.(husky|githooks)\/pre-(commit|push)$/;
const JENKINSFILE = /(^|\/)Jenkinsfile$/;

const COMMAND_KEY = /^(run|script|command|bash|entry)$/;
const TASK_RUNNER = /^(npm|pnpm|yarn|bun|make|just|turbo|nx|task)$/;
/** The keys of a job or a step, with the values that turn it off or excuse its failure. */
const EXCUSES = new Map(
  Object.entries({
    'continue-on-error': /^true$/,
    continueOnError: /^true$/,
    allow_failure: /^true$/,
    if: /^false\b|&& false$/,
    condition: /^false$/,
    enabled: /^false$/,
    when: /^(never|manual|false)$/,
    stages: /^manual$/,
  }),
);

export function findCiChanges(change: ChangedFile[]): Finding[] {
  const files = change
    .map((file) => ({ file, old: checksIn(file.before), now: checksIn(file.after) }))
    .filter(({ old, now }) => old.length + now.length > 0);
  const before = files.flatMap(({ old }) => old);
  const after = files.flatMap(({ now }) => now);
  return files.flatMap(({ file, old, now }) => {
    const checks = old.filter(({ counts }) => counts);
    const [problem = checks.length > 0 && lostTrigger(file)] = checks.flatMap(
      (check) => excused(check, old, now) ?? removed(check, file, before, after) ?? [],
    );
    return problem ? [{ path: file.path, problem }] : [];
  });
}

/** How one file's `check` has become weaker, if it has: its failure is now ignored, or its options are laxer. */
function excused(check: CiCheck, old: CiCheck[], now: CiCheck[]): string | undefined {
  const [was = [], is = []] = [old, now].map((checks) => checks.filter(({ tool }) => tool === check.tool));
  const lost = (test: (each: CiCheck) => boolean): boolean =>
    is.filter(test).length < was.filter(test).length &&
    is.filter((each) => !test(each)).length > was.filter((each) => !test(each)).length;
  if (lost(({ counts }) => counts)) return `now passes even if \`${check.tool}\` fails`;
  const option = is.map((each) => weakerOption(check, each));
  return is.length > 0 && option.every(Boolean) ? `now runs \`${check.tool}\` ${option[0]}` : undefined;
}

/** Describes the removal of `check`. One that a new tool of the same kind replaces does not count, since projects change tools. */
function removed(check: CiCheck, file: ChangedFile, before: CiCheck[], after: CiCheck[]): string | undefined {
  const isReplacement = ({ tool, kind, counts }: CiCheck): boolean =>
    counts && (tool === check.tool || (kind === check.kind && !before.some((old) => old.tool === tool)));
  if (after.some(isReplacement)) return undefined;
  return file.after ? `no longer runs \`${check.tool}\`` : `is deleted, and it ran \`${check.tool}\``;
}

function lostTrigger({ before, after }: ChangedFile): string | undefined {
  const triggersOf = (version: FileVersion | undefined): string[] => {
    const { on } = yamlMapping(version?.text);
    const isMapping = typeof on === 'object' && on !== null && !Array.isArray(on);
    if (!isMapping) return flattened(on).map(({ value }) => value);
    const isShut = (filters: unknown): boolean =>
      flattened(filters).some(({ key, value }) => key.endsWith('-ignore') && key !== 'tags-ignore' && value === '**');
    return Object.entries(on).flatMap(([event, filters]) => (isShut(filters) ? [] : [event]));
  };
  if (!after || !before?.path.includes('/workflows/')) return undefined;
  const now = triggersOf(after);
  const lost = triggersOf(before).find(
    (event) => /^(push|pull_request)$/.test(event) && !now.some((other) => other.startsWith(event)),
  );
  return lost && `no longer runs on \`${lost}\``;
}

function checksIn(version: FileVersion | undefined): CiCheck[] {
  if (version?.text === undefined) return [];
  const { path } = version;
  const text = withoutBomOrCr(version.text);
  if (YAML_PIPELINES.some((pattern) => pattern.test(path))) return checksUnder('', yamlMapping(text), true);
  if (GIT_HOOK.test(path)) return checksOfScript(text, true);
  if (!JENKINSFILE.test(path)) return [];
  const scripts = text.matchAll(/^[^/\n]{0,200}?\bsh[ (]+(?:script: ?)?('''|"""|'|")([^]{0,5000}?)\1(.*)/gm);
  return [...scripts].flatMap(([, , script = '', rest = '']) => checksOfScript(script, !rest.includes('returnStatus')));
}

function checksUnder(key: string, value: unknown, counts: boolean): CiCheck[] {
  if (Array.isArray(value)) return value.flatMap((item) => checksUnder(key, item, counts));
  if (typeof value === 'string') {
    if (COMMAND_KEY.test(key)) return checksOfScript(value.replace(/\$\{\{[^{}]*\}\}/g, '$VALUE'), counts);
    return key === 'uses' || key === 'id' ? checkByName(key, value, counts) : [];
  }
  if (typeof value !== 'object' || value === null) return [];
  const entries: [string, unknown][] = Object.entries(value);
  const isExcused = entries.some(([name, item]) => {
    const text = Array.isArray(item) && item.length === 1 ? String(item[0]) : item;
    return (
      typeof text === 'string' &&
      EXCUSES.get(name)?.test(
        text
          .replace(/^\$\{\{|\}\}$/g, '')
          .trim()
          .toLowerCase(),
      )
    );
  });
  return entries.flatMap(([name, item]) => checksUnder(name, item, counts && !isExcused));
}

/** The check, if any, that a step runs by name: an action or a shared workflow in `uses`, or a pre-commit hook in `id`. */
function checkByName(key: string, value: string, counts: boolean): CiCheck[] {
  const [name = ''] = value.split('@');
  const tool = name.replace(/^.*\/|-(action|check)$/g, '');
  const isWorkflow = key === 'uses' && name.includes('/workflows/') && isCheckName(tool);
  const kind = isWorkflow ? 'test' : kindOfTool(tool);
  return kind === 'lint' || isWorkflow ? [{ tool, args: [], counts, kind: isWorkflow ? 'test' : 'lint' }] : [];
}

function checksOfScript(script: string, counts: boolean): CiCheck[] {
  // CI shells differ in `pipefail`, so piping a check into `tee` is given the benefit of the doubt.
  return stepsOf(`set -o pipefail\n${script}`, true).flatMap((step) => {
    const check = checkOf(toolUseOf(step.words));
    return check ? [{ ...check, counts: counts && step.counts }] : [];
  });
}

function checkOf({ tool, args }: ToolUse): Omit<CiCheck, 'counts'> | undefined {
  const kind = kindOfTool(tool);
  if (kind === 'test' || kind === 'lint') return args.includes('--version') ? undefined : { tool, args, kind };
  const callsByName = TASK_RUNNER.test(tool) || INTERPRETERS.has(tool);
  const operands = callsByName ? args.filter((arg) => !arg.startsWith('-')) : tool.includes('/') ? [tool] : [];
  if (operands.some((operand) => /^(install|i|add)$/.test(operand)) || (tool === 'npm' && operands[0] === 'ci'))
    return undefined;
  const name = operands.find((operand) => isCheckName(operand.replace(/^.*\//, '')) || kindOfTool(operand) === 'lint');
  if (name === undefined || /\s/.test(name)) return undefined;
  const runner = TASK_RUNNER.test(tool) ? `${tool} ` : '';
  return {
    tool: runner + name,
    args: args.slice(args.indexOf(name) + 1),
    kind: /test|spec|e2e|ci/.test(name) ? 'test' : 'lint',
  };
}
