/* Guesses dependencies from titles. The rules prefer waiting: a task run early fails, and one run late is only slow. */
import { addLink } from './link-tasks.ts';
import { plainText, withoutLinks } from './outline.ts';
import type { ParsedTask } from './reader.ts';
import { wordPattern } from './vocabulary.ts';

/** The prefix of a guessed link's reason, and the start of the warning about guessed links. */
export const GUESS_REASON = 'guessed: ';
export const GUESS_WARNING = 'the list does not state its order, so the order was guessed.';

const MAKE = 'create|add|build|implement|write|define|design|generate|make|develop|introduce|extract|draft';
const START =
  'init|initiali[sz]e|scaffold|bootstrap|set ?up|install|provision|clone|inicializar|instalar|initialiser|installer';
const PROJECT =
  'project|repo(?:sitory)?|monorepo|workspace|app(?:lication)?|package|crate|solution|codebase|site|website|skeleton|scaffold(?:ing)?|boilerplate|starter|' +
  '(?:folder|directory|project|file) (?:structure|layout)|(?:virtual |dev(?:elopment)? )?environment|(?:proyecto|projeto|projet|projekt|проект).*';
/** The noun must end its phrase: "Create the app with Vite" makes an app, but "Create the app icon" does not. */
const ENDS_OBJECT =
  '(?= *$| *[,.:;(+&—–-]| (?:and|with|using|in|from|for|via|on|at|as|by|to|that|under|inside|called|named|structure|skeleton|scaffold\\w*)\\b)';
const WORDS_BEFORE_NOUN = '(?: (?!(?:to|for|of|in|on|from|with|into|an? (?:demo|example|sample))\\b)\\S+){0,5}';

/** Titles that create the project: "Create the web project", "Project setup", "npm init". */
const STARTS_PROJECT = new RegExp(
  `^(?:${START}|create|start|generate|crear|criar|créer|создать|инициализировать)(?!.*\\b(?:demo|example|sample)\\b)${WORDS_BEFORE_NOUN} (?:${PROJECT})${ENDS_OBJECT}|` +
    `^(?:initial|project|repo(?:sitory)?|environment) (?:set-?up|init\\w*|scaffold\\w*|structure|skeleton)|` +
    `\\b(?:npm|pnpm|yarn|bun|git|cargo|go mod|uv|poetry|dotnet|rails|flutter) (?:init|new|create)\\b|\\bcreate-\\w+-app\\b|` +
    `(?:初始化|创建|搭建|新建).{0,20}(?:项目|工程|仓库)|项目初始化|プロジェクト.{0,3}(?:作成|初期化|セットアップ)|프로젝트 ?(?:생성|초기)|projekt (?:anlegen|erstellen|aufsetzen)`,
  'iu',
);
/** Titles of work that later tasks build on: "Install the SDK", "Define the schema". */
const LAYS_GROUNDWORK = new RegExp(
  `^(?:${START})\\b|^(?:установить|安装|初始化)|インストール|^\\S+(?: \\S+)? set-?up$|^(?:${MAKE})${WORDS_BEFORE_NOUN} ` +
    `(?:schemas?|models?|types|interfaces?|migrations?|tables?|database|entit(?:y|ies)|dependencies|base class|director(?:y|ies)|folders?|package\\.json|pyproject\\.toml|cargo\\.toml)${ENDS_OBJECT}`,
  'iu',
);
/** Titles that create a whole program, which later tasks extend: "Create an Express server", "Build a CLI skeleton". */
const MAKES_PROGRAM = new RegExp(
  `^(?:create|build|make|write|implement|develop|generate|start|spin up|stand up)(?!.*\\b(?:demo|example|sample)\\b)${WORDS_BEFORE_NOUN} ` +
    `(?:${PROJECT}|server|(?:micro)?service|api|back-?end|front-?end|cli|tool|program|script|binary|daemon|library|sdk|bot|game|engine|` +
    `extension|plugin|template|shell|core|prototype|mvp|entry ?point)${ENDS_OBJECT}`,
  'iu',
);
const GROUNDWORK_LABEL = /^(?:set-?up|init|scaffold(?:ing)?|bootstrap|foundations?)$/i;
const MAKES = wordPattern(`${MAKE}|${START}|configure`, '^');
const FOLLOWS = wordPattern(
  'then|next(?![.-]| ?js)|after(?:wards)?|once|now|finally|lastly|luego|ensuite|dann|затем|然后|最后',
  '^',
);
/** Titles that refer to an earlier task by a pronoun: "Test it", "Document the above". */
const PRONOUN =
  /^(?:\S+ ){1,3}(?<!\b(?:when|if|that|so|because|and|make) )(?:it|its|them|their|those|the (?:above|new|same))\b/i;
/** Titles of a final step, which waits for all the work above it: "Deploy", "Write tests". */
const FINAL_STEP = new RegExp(
  '^(?:deploy|publish|ship|release|(?:docker|container)i[sz]e|wire|verify|finally|lastly|run (?:the |all )?(?:\\w+ )?tests)\\b|' +
    '^(?:(?:write|add|create) )?(?:(?:unit|integration|e2e|end-to-end|and|the) )*(?:tests?|testing)(?: everything| all\\b.*)?\\.?$',
  'i',
);
/** Words that mark a final step only when the list builds a single thing: "Update the README", "Add CI". */
const FINAL_STEP_OF_BUILD = wordPattern(
  'tests?|testing|document(?:ation)?|docs|readme|integrate|connect|validate|commit|dockerfile|ci',
);
const STOP_WORD = wordPattern(
  `(?:${MAKE}|${START}|configure|update|fix|remove|use|support|the|and|for|with|from|into|that|this|when|all|new|its|via|not|basic|simple|` +
    'file|feature|page|test|code|function|option|task|item|thing|error|feat|chore)s?$',
  '^',
);

/** Links the tasks of a list that states no order, by their titles. Tasks with unrelated titles run in parallel. */
export function linkByTitles(tasks: ParsedTask[]): void {
  const titles = new Map(tasks.map((task) => [task, untaggedTitle(task)]));
  const says = (pattern: RegExp, task: ParsedTask): boolean => pattern.test(titles.get(task) ?? '');
  const link = (task: ParsedTask, to: ParsedTask[], why: string): void =>
    addLink([task], { to, reason: `${GUESS_REASON}${why}`, origin: 'layout' });

  const isGroundwork = (task: ParsedTask): boolean =>
    [STARTS_PROJECT, MAKES_PROGRAM, LAYS_GROUNDWORK].some((pattern) => says(pattern, task)) ||
    GROUNDWORK_LABEL.test(task.id ?? '');
  const first = tasks.find(isGroundwork);
  const ordered = first && says(STARTS_PROJECT, first) ? new Set([first, ...tasks]) : tasks;
  const makers = new Map<string, ParsedTask>();
  let groundwork: ParsedTask | undefined;
  let previous: ParsedTask | undefined;
  let subject: ParsedTask | undefined;
  let isBuild = false;
  /** The tasks that the next final step has to wait for. */
  let sinceFinalStep: ParsedTask[] = [];
  for (const task of ordered) {
    const title = titles.get(task) ?? '';
    const terms = termsOf(title);
    const isFinalStep = FINAL_STEP.test(title) || (isBuild && FINAL_STEP_OF_BUILD.test(title) && !isGroundwork(task));
    const mentioned = terms.flatMap((term) => makers.get(term) ?? []);
    const builtOn = mentioned.filter((maker) => !areAlike(title, titles.get(maker) ?? ''));
    const referred = FOLLOWS.test(title) ? previous : PRONOUN.test(title) && !title.endsWith('?') ? subject : undefined;
    const others = [...new Set([...(referred ? [referred] : []), ...builtOn])].filter((other) => other !== groundwork);
    if (isFinalStep) link(task, sinceFinalStep, 'it completes the work above');
    else {
      link(task, groundwork ? [groundwork] : [], 'that lays the groundwork');
      link(task, others, 'it refers to that work');
    }

    isBuild ||= others.length > 0 || says(STARTS_PROJECT, task) || says(MAKES_PROGRAM, task);
    if (isFinalStep) sinceFinalStep = [];
    sinceFinalStep.push(task);
    if (isGroundwork(task)) groundwork = task;
    if (MAKES.test(title)) for (const term of termsOf(objectOf(title))) makers.set(term, task);
    if (!PRONOUN.test(title)) subject = task;
    previous = task;
  }
}

export function startsProject(task: ParsedTask): boolean {
  return STARTS_PROJECT.test(untaggedTitle(task));
}

export function makesSomething(task: ParsedTask): boolean {
  return MAKES.test(untaggedTitle(task));
}

/** A title from its verb on, without a tag such as `[P1]` or `feat(ui):`. */
function untaggedTitle({ title }: ParsedTask): string {
  const text = plainText(withoutLinks(title.slice(0, 300))).replace(/^(?:[[(][^\])]{1,20}[\])] ?)+/, '');
  const untagged = text.replace(/^[^:：]{1,30}[:：] /, '');
  return STARTS_PROJECT.test(text) || MAKES.test(text) ? text : untagged;
}

/** A title up to its first preposition: "Add a cache" for "Add a cache to the API". */
function objectOf(title: string): string {
  return title.split(/ (?:to|for|in|on|with|from|of|using|that|when|so|into|by|at) |[(:—–]| - /i)[0] ?? '';
}

function termsOf(text: string): string[] {
  const words = text.toLowerCase().match(/[\p{L}\p{N}_]+(?:[./-][\p{L}\p{N}_]+)*/gu) ?? [];
  return words.filter((each) => each.length > 2 && !STOP_WORD.test(each)).map((each) => each.replace(/s$/, ''));
}

/** Whether two titles are siblings, like "Add dark mode" and "Add offline mode". Their shared word is no dependency. */
function areAlike(one: string, other: string): boolean {
  const [a = [], b = []] = [one, other].map((title) => objectOf(title).toLowerCase().split(' '));
  const differInOneWord = a.length === b.length && a.filter((each, index) => each !== b[index]).length <= 1;
  return a[0] === b[0] && (differInOneWord || a.at(-1) === b.at(-1));
}
