import type { ParsedTask, Reference } from './reader.ts';
import { familyOf, parentLabels } from './labels.ts';
import { lineage, plain, withoutLinks } from './outline.ts';
import type { Diagnostics } from './plan.ts';
import { DEPENDS_WORDS, PHASE_WORDS, TASK_WORDS, word } from './vocabulary.ts';

const MAX_MENTIONS = 1_000_000;
const NOTHING =
  /^(?:none|no|nothing|n\/a|nil|ningun[ao]|nenhuma?|aucune?|keine|нет|无|無|なし|없음)(?![a-z])|^[^\p{L}\p{N}]*$/iu;
const EVERYTHING = /^(?:all|everything|todas|todos|alle|все|全部|所有)(?![a-z-])/iu;
const EXCEPT = word('except|but|excepto|кроме|除');
const TOKEN = /\p{sc=Cyrillic}{1,3}\d+|[A-Za-z\d]\w*(?:[.-]\w+)*(?:\.\*)?|[–—~～…至到-]|\.{2,3}|\p{L}+/gu;
const REMARK = /[(（][^()（）]{0,200}[)）]/g;
const RANGE = /^(?:[–—~～…至到-]|\.{2,3}|to|through|thru|al?|hasta|до|по)$/iu;
const FILLER = new RegExp(`^(?:(?:${TASK_WORDS}|step|part|epic|story)s?|and|y|e|et|und|и|和|与|及|と)$`, 'iu');
const PHASE = new RegExp(`^(?:${PHASE_WORDS})\\p{L}?$`, 'iu');
const PHASE_NAME = new RegExp(`(?:${PHASE_WORDS}) ?(\\d+(?:\\.\\d+)?)`, 'giu');
const CLAUSE = /[;；，。]|,(?= \p{Ll}+ )/u;
const NO_PREREQUISITE = word(
  'blocks|unblocks|before|parallel|alongside|concurrent(?:ly)?|independent|paralelo|параллельно|并行|並行',
);
const FIELD = new RegExp(`^[\\s>*_+-]*(?:${DEPENDS_WORDS})(?:[\\s*_]*[:：]|\\.\\*)[\\s*_]*(.*)`, 'iu');
const PHRASE = new RegExp(
  `(?<!no |not |\\p{sc=Latin})(?:${DEPENDS_WORDS}|(?<=[(（])(?:after|requires|needs))[\\s*_:：]+([^)）;]{1,300})`,
  'giu',
);

export interface Found {
  drafts: ParsedTask[];
  /** Words that look like ids, and name no task. */
  unknown: string[];
  /** Whether there were other words too. */
  hasProse: boolean;
}

/** Finds the tasks that a piece of text names. */
export class TaskIndex {
  readonly #named = new Map<string, ParsedTask[]>();
  readonly #positions: Map<ParsedTask, number>;
  readonly #families = new Set<string>();
  /** Whether its tasks are themselves phases, so that "Phase 2" is the id of one. */
  readonly #hasPhases: boolean;
  #mentions = 0;

  constructor(
    private readonly drafts: ParsedTask[],
    private readonly diagnostics: Diagnostics,
  ) {
    this.#positions = new Map(drafts.map((draft, index) => [draft, index]));
    this.#hasPhases = drafts.some(({ id = '' }) => PHASE.test(id.split('-')[0] ?? ''));
    const own = new Set(drafts.map(({ id, label = id }) => label));
    for (const draft of drafts) {
      const { id, label = id } = draft;
      for (const { title } of lineage(draft.section)) {
        const [phase] = title.matchAll(PHASE_NAME);
        if (phase?.index === 0) this.#add(phaseKey(phase[1]), draft);
      }
      for (const name of new Set(draft.names?.map(keyOf)))
        if (name && name !== keyOf(plain(draft.title))) this.#add(name, draft);
      if (id === undefined || label === undefined || draft.names) this.#add(keyOf(plain(draft.title)), draft);
      if (id === undefined || label === undefined) continue;
      this.#families.add(familyOf(label));
      // `4` stands for all of `4.1` and `4.2`.
      const names = [id, label, ...parentLabels(label).filter((parent) => !own.has(parent))];
      for (const key of new Set(names.map(keyOf))) this.#add(key, draft);
    }
  }

  #add(key: string, draft: ParsedTask): void {
    const named = this.#named.get(key) ?? [];
    named.push(draft);
    this.#named.set(key, named);
  }

  named(name: string): ParsedTask[] {
    return this.#counted(this.#named.get(keyOf(name)) ?? []);
  }

  above(draft: ParsedTask): ParsedTask[] {
    return this.#counted(this.drafts.slice(0, this.#positions.get(draft)));
  }

  /** With `leadingOnly`, it stops at the first word that is no id. */
  find(text: string, leadingOnly = false): Found {
    const whole = this.named(text.trim());
    if (whole.length > 0) return { drafts: whole, unknown: [], hasProse: false };
    const parts = text.split(/[,、]/).map((part) => this.named(part.trim()));
    if (parts.every((part) => part.length > 0))
      return { drafts: [...new Set(parts.flat())], unknown: [], hasProse: false };
    const drafts = new Set<ParsedTask>();
    const unknown: string[] = [];
    let hasProse = false;
    let previous: ParsedTask[] = [];
    let inRange = false;
    const withoutPhases = text.slice(0, 20_000).replace(PHASE_NAME, (name, number: string) => {
      const members = leadingOnly ? [] : this.named(phaseKey(number));
      for (const draft of members) drafts.add(draft);
      return members.length > 0 ? ' ' : name;
    });
    for (const [token] of withoutPhases.matchAll(TOKEN)) {
      const named = this.#lookUp(token);
      if (named.length === 0 && (FILLER.test(token) || ((!leadingOnly || this.#hasPhases) && PHASE.test(token))))
        continue;
      for (const draft of inRange ? [...this.#between(previous, named), ...named] : named) drafts.add(draft);
      inRange = named.length === 0 && RANGE.test(token);
      if (inRange) continue;
      previous = named;
      if (named.length > 0) continue;
      if (/\d/.test(token) && (!leadingOnly || this.#families.has(familyOf(token)))) unknown.push(token);
      else if (leadingOnly) break;
      else hasProse = true;
    }
    return { drafts: [...drafts], unknown, hasProse };
  }

  /** An id may hold a hyphen, so a range is tried only when the whole is no id. */
  #lookUp(token: string): ParsedTask[] {
    const exact = this.named(token.replace(/\.[*x]$|_+$/, '').replace(/^(?:task|step)(?=\d)/i, ''));
    if (exact.length > 0 || token.length > 60) return exact;
    for (const { index } of token.matchAll(/-/g)) {
      const [first, last] = [token.slice(0, index), token.slice(index + 1)];
      const range = this.#between(this.named(first), this.named(/^\d/.test(last) ? familyOf(first) + last : last));
      if (range.length > 0) return range;
    }
    return [];
  }

  #between([first]: ParsedTask[], last: ParsedTask[]): ParsedTask[] {
    const end = last.at(-1);
    return first && end
      ? this.#counted(this.drafts.slice(this.#positions.get(first), (this.#positions.get(end) ?? 0) + 1))
      : [];
  }

  /** A few characters can name thousands of tasks, so the size of the file does not bound this work. */
  #counted(drafts: ParsedTask[]): ParsedTask[] {
    this.#mentions += drafts.length;
    if (this.#mentions <= MAX_MENTIONS) return drafts;
    throw this.diagnostics.invalid(
      1,
      'the dependencies name over a million tasks in all.',
      'Use fewer or shorter ranges.',
    );
  }
}

/** No text can spell it, since a plan holds no NUL. */
function phaseKey(number = ''): string {
  return keyOf(`\0${number}`);
}

/** `T1`, `t01` and `T001` are one name. */
function keyOf(name: string): string {
  return name.toLowerCase().replace(/(?<![\d.])0+(?=\d)/g, '');
}

/** The places in a task's own lines that say what it waits for. `start` is where they begin, from 0. */
export function referencesIn(lines: string[], start: number): Reference[] {
  return lines.flatMap((source, index): Reference[] => {
    const line = start + index + 1;
    const field = FIELD.exec(source)?.[1];
    // "Dependencies:" lists packages as often as tasks.
    if (field !== undefined) return [{ text: field, line, loose: true }];
    return [...source.matchAll(PHRASE)].map(([, text = '']) => ({ text, line, loose: true }));
  });
}

/** "T1; can run alongside T3" waits only for T1. */
function prerequisitesIn(text: string): string {
  const clauses = text.replace(REMARK, ' ').split(CLAUSE);
  return clauses
    .filter((clause, index) => !NO_PREREQUISITE.test(clause) || (index === 0 && /\bafter\b/i.test(clause)))
    .join(',');
}

/** Where each section numbers its tasks afresh, an id means the one in the same section. */
function nearest(named: ParsedTask[], { section }: ParsedTask): ParsedTask[] {
  const local = new Set(named.flatMap((other) => (other.section === section && other.id) || []));
  return named.filter((other) => other.section === section || !other.id || !local.has(other.id));
}

/** Turns the references of each task into links. */
export function linkReferences(drafts: ParsedTask[], directory: TaskIndex, diagnostics: Diagnostics): void {
  for (const draft of drafts) {
    for (const { text, line, loose, exact } of draft.references) {
      const bare = withoutLinks(text.replace(/<br ?\/?>/gi, ','))
        .replace(/\*\*|`/g, '')
        .trim();
      const isId = directory.named(bare).length > 0;
      if (!isId && NOTHING.test(bare)) continue;
      const found =
        exact && !isId
          ? { drafts: [], unknown: [bare], hasProse: false }
          : directory.find(isId ? bare : prerequisitesIn(bare), loose);
      const meansAll = !loose && !exact && (found.drafts.length === 0 || EXCEPT.test(bare)) && EVERYTHING.test(bare);
      // A range or a group that takes in the task itself means its part above the task.
      // Only a task that names nothing else is its own cycle.
      const others = found.drafts.length > 1 || loose ? found.drafts.filter((other) => other !== draft) : found.drafts;
      const isAmongThem = others.length < found.drafts.length;
      const named = new Set(nearest(others, draft).filter(({ start }) => !isAmongThem || start < draft.start));
      draft.links.push({
        to: meansAll ? directory.above(draft).filter((other) => !named.has(other)) : [...named],
        reason: `declared on line ${line}`,
        source: 'stated',
      });

      const name = draft.id ?? draft.title;
      for (const id of found.unknown)
        diagnostics.warn(line, `"${name}" depends on "${id}", which is not a task; that is ignored.`);
      if (found.hasProse && !meansAll && found.unknown.length === 0) {
        diagnostics.warn(line, `"${name}" has a condition that myco cannot check: ${bare}`);
      }
    }
  }
}
