/* Resolves dependencies written as text, such as "depends on T1–T3 and Phase 2", to the tasks that they name. */
import { getOrCreate } from '../core/maps.ts';
import { parentLabels, prefixOf } from './labels.ts';
import { statedLink } from './link-tasks.ts';
import { plainText, withAncestors, withoutLinks } from './outline.ts';
import type { Diagnostics } from './plan.ts';
import type { ParsedTask, Reference } from './reader.ts';
import { DEPENDS_WORDS, PHASE_WORDS, TASK_WORDS, wordPattern } from './vocabulary.ts';

const MAX_MENTIONS = 1_000_000;
const NOTHING =
  /^(?:none|no|nothing|n\/a|nil|ningun[ao]|nenhuma?|aucune?|keine|нет|无|無|なし|없음)(?![a-z])|^[^\p{L}\p{N}]*$/iu;
const EVERYTHING = /^(?:all|everything|todas|todos|alle|все|全部|所有)(?![a-z-])/iu;
const EXCEPT = wordPattern('except|but|excepto|кроме|除');
const TOKEN = /\p{sc=Cyrillic}{1,3}\d+|[A-Za-z\d]\w*(?:[.-]\w+)*(?:\.\*)?|[–—~～…至到-]|\.{2,3}|\p{L}+/gu;
const REMARK = /[(（][^()（）]{0,200}[)）]/g;
const RANGE = /^(?:[–—~～…至到-]|\.{2,3}|to|through|thru|al?|hasta|до|по)$/iu;
const FILLER = new RegExp(`^(?:(?:${TASK_WORDS}|step|part|epic|story)s?|and|y|e|et|und|и|和|与|及|と)$`, 'iu');
const PHASE = new RegExp(`^(?:${PHASE_WORDS})\\p{L}?$`, 'iu');
const PHASE_NAME = new RegExp(`(?:${PHASE_WORDS}) ?(\\d+(?:\\.\\d+)?)`, 'giu');
const CLAUSE = /[;；，。]|,(?= \p{Ll}+ )/u;
const NO_PREREQUISITE = wordPattern(
  'blocks|unblocks|before|parallel|alongside|concurrent(?:ly)?|independent|paralelo|параллельно|并行|並行',
);
/** A line that lists dependencies, such as `**Depends on:** T1, T2`. Captures the list. */
const FIELD = new RegExp(`^[\\s>*_+-]*(?:${DEPENDS_WORDS})(?:[\\s*_]*[:：]|\\.\\*)[\\s*_]*(.*)`, 'iu');
/** A dependency inside a sentence, such as "depends on T1" or "(after T2)", but not "no dependencies". */
const PHRASE = new RegExp(
  `(?<!no |not |\\p{sc=Latin})(?:${DEPENDS_WORDS}|(?<=[(（])(?:after|requires|needs))[\\s*_:：]+([^)）;]{1,300})`,
  'giu',
);

export interface TaskMatches {
  tasks: ParsedTask[];
  /** Words that look like ids but name no task. */
  unknown: string[];
  /** Whether the text also had words that are not ids, such as "design approval". */
  hasProse: boolean;
}

/** Finds the tasks that a piece of text names. */
export class TaskIndex {
  readonly #named = new Map<string, ParsedTask[]>();
  readonly #positions: Map<ParsedTask, number>;
  readonly #prefixes = new Set<string>();
  /** Whether the plan's tasks are whole phases, in which case "Phase 2" is the id of a task. */
  readonly #hasPhases: boolean;
  #mentions = 0;

  constructor(
    private readonly tasks: ParsedTask[],
    private readonly diagnostics: Diagnostics,
  ) {
    this.#positions = new Map(tasks.map((task, index) => [task, index]));
    this.#hasPhases = tasks.some(({ id = '' }) => PHASE.test(id.split('-')[0] ?? ''));
    const own = new Set(tasks.map(({ id, label = id }) => label));
    for (const task of tasks) {
      const { id, label = id } = task;
      for (const { title } of withAncestors(task.section)) {
        const [phase] = title.matchAll(PHASE_NAME);
        if (phase?.index === 0) this.#add(phaseKey(phase[1]), task);
      }
      for (const name of new Set(task.names?.map(keyOf)))
        if (name && name !== keyOf(plainText(task.title))) this.#add(name, task);
      if (id === undefined || label === undefined || task.names) this.#add(keyOf(plainText(task.title)), task);
      if (id === undefined || label === undefined) continue;
      this.#prefixes.add(prefixOf(label));
      // Index a task under its parents' labels too, so that a dependency on `4` means both `4.1` and `4.2`.
      const names = [id, label, ...parentLabels(label).filter((parent) => !own.has(parent))];
      for (const key of new Set(names.map(keyOf))) this.#add(key, task);
    }
  }

  #add(key: string, task: ParsedTask): void {
    getOrCreate(this.#named, key, () => []).push(task);
  }

  named(name: string): ParsedTask[] {
    return this.#countMentions(this.#named.get(keyOf(name)) ?? []);
  }

  above(task: ParsedTask): ParsedTask[] {
    return this.#countMentions(this.tasks.slice(0, this.#positions.get(task)));
  }

  /** Finds the tasks that `text` names by id, title, range or phase. `leadingOnly` stops at the first other word. */
  find(text: string, leadingOnly = false): TaskMatches {
    const whole = this.named(text.trim());
    if (whole.length > 0) return { tasks: whole, unknown: [], hasProse: false };
    const parts = text.split(/[,、]/).map((part) => this.named(part.trim()));
    if (parts.every((part) => part.length > 0))
      return { tasks: [...new Set(parts.flat())], unknown: [], hasProse: false };
    const tasks = new Set<ParsedTask>();
    const unknown: string[] = [];
    let hasProse = false;
    let previous: ParsedTask[] = [];
    let inRange = false;
    const withoutPhases = text.slice(0, 20_000).replace(PHASE_NAME, (name, number: string) => {
      const phaseTasks = leadingOnly ? [] : this.named(phaseKey(number));
      for (const task of phaseTasks) tasks.add(task);
      return phaseTasks.length > 0 ? ' ' : name;
    });
    for (const [token] of withoutPhases.matchAll(TOKEN)) {
      const named = this.#lookUp(token);
      if (named.length === 0 && (FILLER.test(token) || ((!leadingOnly || this.#hasPhases) && PHASE.test(token))))
        continue;
      for (const task of inRange ? [...this.#tasksBetween(previous, named), ...named] : named) tasks.add(task);
      inRange = named.length === 0 && RANGE.test(token);
      if (inRange) continue;
      previous = named;
      if (named.length > 0) continue;
      if (/\d/.test(token) && (!leadingOnly || this.#prefixes.has(prefixOf(token)))) unknown.push(token);
      else if (leadingOnly) break;
      else hasProse = true;
    }
    return { tasks: [...tasks], unknown, hasProse };
  }

  /** Looks up an id, or else a range such as `T1-T3`. The id is tried first, since an id may contain a hyphen. */
  #lookUp(token: string): ParsedTask[] {
    const exact = this.named(token.replace(/\.[*x]$|_+$/, '').replace(/^(?:task|step)(?=\d)/i, ''));
    if (exact.length > 0 || token.length > 60) return exact;
    for (const { index } of token.matchAll(/-/g)) {
      const [first, last] = [token.slice(0, index), token.slice(index + 1)];
      const range = this.#tasksBetween(this.named(first), this.named(/^\d/.test(last) ? prefixOf(first) + last : last));
      if (range.length > 0) return range;
    }
    return [];
  }

  #tasksBetween([first]: ParsedTask[], last: ParsedTask[]): ParsedTask[] {
    const end = last.at(-1);
    if (!first || !end) return [];
    return this.#countMentions(this.tasks.slice(this.#positions.get(first), (this.#positions.get(end) ?? 0) + 1));
  }

  /** Counts the tasks found so far, and throws past a limit: a short range such as `T1-T9999` names thousands. */
  #countMentions(tasks: ParsedTask[]): ParsedTask[] {
    this.#mentions += tasks.length;
    if (this.#mentions <= MAX_MENTIONS) return tasks;
    const hint = 'Use fewer or shorter ranges.';
    throw this.diagnostics.invalid(1, 'the dependencies name over a million tasks in all.', hint);
  }
}

/** The index key of a phase. It starts with NUL, which no plan contains, so it cannot collide with a task's name. */
function phaseKey(number = ''): string {
  return keyOf(`\0${number}`);
}

/** Normalises a name for lookup, so that `T1`, `t01` and `T001` are the same. */
function keyOf(name: string): string {
  return name.toLowerCase().replace(/(?<![\d.])0+(?=\d)/g, '');
}

/** Finds the dependencies written in a task's lines. `start` is the 0-based position of those lines in the file. */
export function referencesIn(lines: string[], start: number): Reference[] {
  return lines.flatMap((source, index): Reference[] => {
    const line = start + index + 1;
    const field = FIELD.exec(source)?.[1];
    // Even a labelled line is read as prose, since "Dependencies:" lists packages as often as tasks.
    if (field !== undefined) return [{ text: field, line, loose: true }];
    return [...source.matchAll(PHRASE)].map(([, text = '']) => ({ text, line, loose: true }));
  });
}

/** Drops remarks, and clauses that name no prerequisite: "T1; can run alongside T3" gives "T1". */
function prerequisitesIn(text: string): string {
  const clauses = text.replace(REMARK, ' ').split(CLAUSE);
  return clauses
    .filter((clause, index) => !NO_PREREQUISITE.test(clause) || (index === 0 && /\bafter\b/i.test(clause)))
    .join(',');
}

/** Resolves a reference to an id that several tasks have, to the one in the referring task's section. Some plans number each section from 1. */
function preferSameSection(named: ParsedTask[], { section }: ParsedTask): ParsedTask[] {
  const local = new Set(named.flatMap((other) => (other.section === section && other.id) || []));
  return named.filter((other) => other.section === section || !other.id || !local.has(other.id));
}

/** Turns the references of each task into links. */
export function linkReferences(tasks: ParsedTask[], taskIndex: TaskIndex, diagnostics: Diagnostics): void {
  for (const task of tasks) {
    for (const { text, line, loose, exact } of task.references) {
      const bare = withoutLinks(text.replace(/<br ?\/?>/gi, ','))
        .replace(/\*\*|`/g, '')
        .trim();
      const isId = taskIndex.named(bare).length > 0;
      if (!isId && NOTHING.test(bare)) continue;
      const found =
        exact && !isId
          ? { tasks: [], unknown: [bare], hasProse: false }
          : taskIndex.find(isId ? bare : prerequisitesIn(bare), loose);
      const meansAll = !loose && !exact && (found.tasks.length === 0 || EXCEPT.test(bare)) && EVERYTHING.test(bare);
      // If a range or a parent id includes the task itself, the task waits only for the part above it. A task that
      // names only itself keeps that link, and is reported as a cycle.
      const others = found.tasks.length > 1 || loose ? found.tasks.filter((other) => other !== task) : found.tasks;
      const isAmongThem = others.length < found.tasks.length;
      const named = new Set(preferSameSection(others, task).filter(({ start }) => !isAmongThem || start < task.start));
      const to = meansAll ? taskIndex.above(task).filter((other) => !named.has(other)) : [...named];
      task.links.push(statedLink(to, line));

      const name = task.id ?? task.title;
      for (const id of found.unknown)
        diagnostics.warn(line, `"${name}" depends on "${id}", which is not a task; that is ignored.`);
      if (found.hasProse && !meansAll && found.unknown.length === 0) {
        diagnostics.warn(line, `"${name}" has a condition that myco cannot check: ${bare}`);
      }
    }
  }
}
