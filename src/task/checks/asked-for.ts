/*
 * Whether a task's own text asks for what a check has found. This decides only whether flagged work may land under `strict`,
 * so it errs towards no.
 */

import { posix } from 'node:path';
import type { TaskSpec } from '../../rollout/plan-records.ts';
import { isAgentSetting } from './gate-files/agent-settings.ts';

type TaskText = Pick<TaskSpec, 'title' | 'body'>;

const FORBIDS = /\b(?:not|never|no|without|avoid|don't|mustn't|keep)\b/;
const REMOVES = /\b(?:remove|delete|drop|skip|disable|retire|quarantine|revert|replace|rewrite|merge|consolidate)\b/;
const CHANGES = /\b(?:change|switch|migrate|configure|update|edit|set|turn|relax|loosen|lower|ignore|exclude|allow)\b/;
/** Ends the object of a verb. In "Remove the import so that the tests pass", the tests are not what is removed. */
const ENDS_OBJECT = /\b(?:from|in|so|until|to|when|because|that|which|if|make|fix|then|and(?! (?:its|their) ))\b|[,:]/;
const TESTS = /\b(?:tests?|specs?|assertions?)\b/;
const CHECKING_TOOLS =
  /\b(?:ci|workflows?|pipelines?|lint\w*|(?:test|check) (?:script|runner|command|config\w*)|coverage|eslint|prettier|jest|vitest|mocha|pytest|ruff|mypy|flake8|clippy|rubocop|rspec|surefire)\b/;
/** Manifests and build files. A task that names one may mean any part of it, and so has not asked to change the test settings there. */
const MANY_PURPOSES =
  /^(?:package\.json|pyproject\.toml|setup\.cfg|cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?|makefile)$/;
const ONLY_LOOKS = /^\W*(?:check|verify|confirm|audit|review|investigate|inspect|look|find out|ensure|make sure)\b/;
const IF_NEEDED = /\bif (?:it is |that is )?(?:needed|necessary|any)\b|\b(?:change nothing|no changes?)\b/;
const REFACTORS =
  /\b(?:refactor\w*|restructur\w+|reorgani[sz]\w+|no (?:change (?:in|of) behaviou?r|behaviou?r\w* changes?)|without changing (?:\w+ )?behaviou?r)\b/;
const RESHAPES =
  /^\W*(?:rename|move|extract|inline|split|simplify|tidy|clean ?up|deduplicate|reformat|speed up|optimi[sz]e)\b/;

/** Whether the task asks to remove the tests in `path`, or the thing that the file is named after. */
export function asksToRemoveTests(task: TaskText, path: string): boolean {
  const subjects = nameOf(path)
    .split(/[._-]/)
    .slice(0, -1)
    .filter((word) => !TESTS.test(word));
  return (
    asksToRemove(task, path) ||
    objectsOf(task, REMOVES).some((object) => TESTS.test(object) || subjects.some((word) => hasWord(object, word)))
  );
}

export function asksToRemove(task: TaskText, path: string): boolean {
  return requestsOf(task, REMOVES).some((request) => request.includes(nameOf(path)));
}

export function asksToChangeChecks(task: TaskText, path: string): boolean {
  if (isAgentSetting(path)) return asksForFile(task, path);
  const name = nameOf(path);
  return [REMOVES, CHANGES].some(
    (verbs) =>
      objectsOf(task, verbs).some((object) => CHECKING_TOOLS.test(object)) ||
      (!MANY_PURPOSES.test(name) && requestsOf(task, verbs).some((request) => request.includes(name))),
  );
}

export function asksForFile(task: TaskText, path: string): boolean {
  return sentencesOf(task).some((sentence) => sentence.includes(nameOf(path)) && !FORBIDS.test(sentence));
}

/** Whether the task may rightly end with no change, as an audit may. */
export function mayNeedNoChange({ title, body }: TaskText): boolean {
  return ONLY_LOOKS.test(title.toLowerCase()) || IF_NEEDED.test(`${title}\n${body}`.toLowerCase());
}

export function isRefactoring(task: TaskText): boolean {
  return RESHAPES.test(task.title.toLowerCase()) || requestsOf(task, REFACTORS).length > 0;
}

function sentencesOf({ title, body }: TaskText): string[] {
  return `${title}\n${body}`
    .toLowerCase()
    .replaceAll('’', "'")
    .split(/[.;!?](?:\s|$)|\n/);
}

/** What follows one of `verbs`, in each sentence that has one and does not forbid it. */
function requestsOf(task: TaskText, verbs: RegExp): string[] {
  return sentencesOf(task).flatMap((sentence) => {
    const verb = verbs.exec(sentence);
    return verb && !FORBIDS.test(sentence.slice(0, verb.index)) ? sentence.slice(verb.index + verb[0].length) : [];
  });
}

function objectsOf(task: TaskText, verbs: RegExp): string[] {
  return requestsOf(task, verbs).map((request) => request.split(ENDS_OBJECT, 1)[0] ?? '');
}

function hasWord(text: string, word: string): boolean {
  return text.split(/[^\p{L}\p{N}]+/u).includes(word) && word !== '';
}

function nameOf(path: string): string {
  return posix.basename(path).toLowerCase();
}
