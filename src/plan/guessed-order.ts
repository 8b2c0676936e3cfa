import { plain, withoutLinks } from './outline.ts';
import type { ParsedTask } from './reader.ts';
import { addLink } from './stages.ts';
import { word } from './vocabulary.ts';

/* A task that starts too soon fails or does another's work, and one that waits needlessly is only late. So these rules lean towards waiting. */

const MAKE = 'create|add|build|implement|write|define|design|generate|make|develop|introduce|extract|draft';
const START =
  'init|initiali[sz]e|scaffold|bootstrap|set ?up|install|provision|clone|inicializar|instalar|initialiser|installer';
const PROJECT =
  'project|repo(?:sitory)?|monorepo|workspace|app(?:lication)?|package|crate|solution|codebase|site|website|skeleton|scaffold(?:ing)?|boilerplate|starter|' +
  '(?:folder|directory|project|file) (?:structure|layout)|(?:virtual |dev(?:elopment)? )?environment|(?:proyecto|projeto|projet|projekt|проект).*';
const ENDS_OBJECT =
  '(?= *$| *[,.:;(+&—–-]| (?:and|with|using|in|from|for|via|on|at|as|by|to|that|under|inside|called|named|structure|skeleton|scaffold\\w*)\\b)';
const WORDS_BEFORE_NOUN = '(?: (?!(?:to|for|of|in|on|from|with|into|an? (?:demo|example|sample))\\b)\\S+){0,5}';

/** "Create the web project", "Project setup", "npm init". */
const STARTS_PROJECT = new RegExp(
  `^(?:${START}|create|start|generate|crear|criar|créer|создать|инициализировать)(?!.*\\b(?:demo|example|sample)\\b)${WORDS_BEFORE_NOUN} (?:${PROJECT})${ENDS_OBJECT}|` +
    `^(?:initial|project|repo(?:sitory)?|environment) (?:set-?up|init\\w*|scaffold\\w*|structure|skeleton)|` +
    `\\b(?:npm|pnpm|yarn|bun|git|cargo|go mod|uv|poetry|dotnet|rails|flutter) (?:init|new|create)\\b|\\bcreate-\\w+-app\\b|` +
    `(?:初始化|创建|搭建|新建).{0,20}(?:项目|工程|仓库)|项目初始化|プロジェクト.{0,3}(?:作成|初期化|セットアップ)|프로젝트 ?(?:생성|초기)|projekt (?:anlegen|erstellen|aufsetzen)`,
  'iu',
);
/** "Install the SDK", "Define the schema". */
const LAYS_GROUNDWORK = new RegExp(
  `^(?:${START})\\b|^(?:установить|安装|初始化)|インストール|^\\S+(?: \\S+)? set-?up$|^(?:${MAKE})${WORDS_BEFORE_NOUN} ` +
    `(?:schemas?|models?|types|interfaces?|migrations?|tables?|database|entit(?:y|ies)|dependencies|base class|director(?:y|ies)|folders?|package\\.json|pyproject\\.toml|cargo\\.toml)${ENDS_OBJECT}`,
  'iu',
);
/** "Create an Express server", "Build a CLI skeleton": a whole program, to which the items below add. */
const MAKES_PROGRAM = new RegExp(
  `^(?:create|build|make|write|implement|develop|generate|start|spin up|stand up)(?!.*\\b(?:demo|example|sample)\\b)${WORDS_BEFORE_NOUN} ` +
    `(?:${PROJECT}|server|(?:micro)?service|api|back-?end|front-?end|cli|tool|program|script|binary|daemon|library|sdk|bot|game|engine|` +
    `extension|plugin|template|shell|core|prototype|mvp|entry ?point)${ENDS_OBJECT}`,
  'iu',
);
const GROUNDWORK_LABEL = /^(?:set-?up|init|scaffold(?:ing)?|bootstrap|foundations?)$/i;
const MAKES = word(`${MAKE}|${START}|configure`, '^');
const FOLLOWS = word(
  'then|next(?![.-]| ?js)|after(?:wards)?|once|now|finally|lastly|luego|ensuite|dann|затем|然后|最后',
  '^',
);
const PRONOUN =
  /^(?:\S+ ){1,3}(?<!\b(?:when|if|that|so|because|and|make) )(?:it|its|them|their|those|the (?:above|new|same))\b/i;
/** Work on the whole, whatever else the list holds. */
const CLOSES = new RegExp(
  '^(?:deploy|publish|ship|release|(?:docker|container)i[sz]e|wire|verify|finally|lastly|run (?:the |all )?(?:\\w+ )?tests)\\b|' +
    '^(?:(?:write|add|create) )?(?:(?:unit|integration|e2e|end-to-end|and|the) )*(?:tests?|testing)(?: everything| all\\b.*)?\\.?$',
  'i',
);
/** Work on the whole only in a list that builds one thing. */
const CLOSES_BUILD = word(
  'tests?|testing|document(?:ation)?|docs|readme|integrate|connect|validate|commit|dockerfile|ci',
);
const COMMON = word(
  `(?:${MAKE}|${START}|configure|update|fix|remove|use|support|the|and|for|with|from|into|that|this|when|all|new|its|via|not|basic|simple|` +
    'file|feature|page|test|code|function|option|task|item|thing|error|feat|chore)s?$',
  '^',
);

/** Orders neighbouring items of a list that states no order, by what their titles say. Those that show no tie run together. */
export function linkByTitles(drafts: ParsedTask[]): void {
  const titles = new Map(drafts.map((draft) => [draft, wordingOf(draft)]));
  const says = (pattern: RegExp, draft: ParsedTask): boolean => pattern.test(titles.get(draft) ?? '');
  const link = (draft: ParsedTask, to: ParsedTask[], why: string): void =>
    addLink([draft], { to, reason: `guessed: ${why}`, source: 'layout' });

  const isGroundwork = (draft: ParsedTask): boolean =>
    [STARTS_PROJECT, MAKES_PROGRAM, LAYS_GROUNDWORK].some((pattern) => says(pattern, draft)) ||
    GROUNDWORK_LABEL.test(draft.id ?? '');
  const first = drafts.find(isGroundwork);
  const ordered = first && says(STARTS_PROJECT, first) ? new Set([first, ...drafts]) : drafts;
  const makers = new Map<string, ParsedTask>();
  let groundwork: ParsedTask | undefined;
  let previous: ParsedTask | undefined;
  let subject: ParsedTask | undefined;
  let isBuild = false;
  /** The tasks that a closing one has to wait for. */
  let unclosed: ParsedTask[] = [];
  for (const draft of ordered) {
    const title = titles.get(draft) ?? '';
    const terms = termsOf(title);
    const isCloser = CLOSES.test(title) || (isBuild && CLOSES_BUILD.test(title) && !isGroundwork(draft));
    const mentioned = terms.flatMap((term) => makers.get(term) ?? []);
    const builtOn = mentioned.filter((maker) => !areAlike(title, titles.get(maker) ?? ''));
    const referred = FOLLOWS.test(title) ? previous : PRONOUN.test(title) && !title.endsWith('?') ? subject : undefined;
    const others = [...new Set([...(referred ? [referred] : []), ...builtOn])].filter((other) => other !== groundwork);
    if (isCloser) link(draft, unclosed, 'it completes the work above');
    else {
      link(draft, groundwork ? [groundwork] : [], 'that lays the groundwork');
      link(draft, others, 'it refers to that work');
    }

    isBuild ||= others.length > 0 || says(STARTS_PROJECT, draft) || says(MAKES_PROGRAM, draft);
    if (isCloser) unclosed = [];
    unclosed.push(draft);
    if (isGroundwork(draft)) groundwork = draft;
    if (MAKES.test(title)) for (const term of termsOf(objectOf(title))) makers.set(term, draft);
    if (!PRONOUN.test(title)) subject = draft;
    previous = draft;
  }
}

export function startsProject(draft: ParsedTask): boolean {
  return STARTS_PROJECT.test(wordingOf(draft));
}

export function makesSomething(draft: ParsedTask): boolean {
  return MAKES.test(wordingOf(draft));
}

/** A title from its verb on, without a tag such as `[P1]` or `feat(ui):`. */
function wordingOf({ title }: ParsedTask): string {
  const text = plain(withoutLinks(title.slice(0, 300))).replace(/^(?:[[(][^\])]{1,20}[\])] ?)+/, '');
  const untagged = text.replace(/^[^:：]{1,30}[:：] /, '');
  return STARTS_PROJECT.test(text) || MAKES.test(text) ? text : untagged;
}

/** The thing that a title makes, without where it goes or what it is for. */
function objectOf(title: string): string {
  return title.split(/ (?:to|for|in|on|with|from|of|using|that|when|so|into|by|at) |[(:—–]| - /i)[0] ?? '';
}

function termsOf(text: string): string[] {
  const words = text.toLowerCase().match(/[\p{L}\p{N}_]+(?:[./-][\p{L}\p{N}_]+)*/gu) ?? [];
  return words.filter((each) => each.length > 2 && !COMMON.test(each)).map((each) => each.replace(/s$/, ''));
}

/** "Add dark mode" and "Add offline mode" share a word because they are two of a kind. */
function areAlike(one: string, other: string): boolean {
  const [a = [], b = []] = [one, other].map((title) => objectOf(title).toLowerCase().split(' '));
  const differInOneWord = a.length === b.length && a.filter((each, index) => each !== b[index]).length <= 1;
  return a[0] === b[0] && (differInOneWord || a.at(-1) === b.at(-1));
}
