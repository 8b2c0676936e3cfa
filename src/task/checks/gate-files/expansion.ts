/* Follows a command through package scripts, make targets and shell scripts, to the programs that it ends up running. */

import { posix } from 'node:path';
import { getOrCreate } from '../../../core/maps.ts';
import { SHELLS } from '../../../tools/shell/syntax.ts';
import { recipesOf, type Recipes } from './recipes.ts';
import { stepsOf } from './steps.ts';
import { INTERPRETERS, isCheckName, kindOfTool, toolUseOf, type ToolUse } from './tools.ts';

/** A program that a command ends up running. */
export interface ProgramRun extends ToolUse {
  /** Whether its failure fails the command. */
  counts: boolean;
  folder: string;
  /** The files that lead to it, the outermost first. */
  via: string[];
  /** Whether the script or target that has it is named like a check. */
  isInCheck: boolean;
  /** The project's own script that this program run executes, if any. */
  file?: string;
}

interface Place extends Pick<ProgramRun, 'counts' | 'folder' | 'via' | 'isInCheck'> {
  /** The recipes and scripts that are being followed, so that a cycle ends. */
  callers: string[];
}

const START: Place = { folder: '.', counts: true, via: [], isInCheck: false, callers: [] };
const PACKAGE_MANAGERS = new Set(['npm', 'pnpm', 'yarn', 'bun']);
const SCRIPT_RUNNERS = new Set(['npm-run-all', 'npm-run-all2', 'run-s', 'run-p', 'concurrently']);
const WORKSPACE_RUNNERS = new Set(['turbo', 'lerna', 'nx']);
const IN_WORKSPACES = /^(-r|-w|-ws|-F|--recursive|--workspaces?|--filter|workspaces?)(=|$)/;
const FOLDER_OPTION = /^(-C|--prefix|--dir|--directory|--cwd)$/;
const TAKES_VALUE = /^(-w|-F|-f|--workspace|--filter|workspace)$/;
const RUN_WORD = /^(run|run-script|run-many|workspaces|foreach)$/;
const RECIPE_FILES = new Map([
  ['make', ['GNUmakefile', 'makefile', 'Makefile']],
  ['just', ['justfile', 'Justfile', '.justfile']],
]);
/** The most scripts that are followed, since each may call several others. */
const MOST_SCRIPTS = 2000;

/** Expands commands against one version of the project. */
export class Expander {
  readonly #recipes = new Map<string, Promise<Recipes>>();
  #scriptsLeft = MOST_SCRIPTS;

  /** `workspaces` is the package.json files in which a command for all workspaces is followed. */
  constructor(
    private readonly read: (path: string) => Promise<string | undefined>,
    private readonly workspaces: string[],
  ) {}

  command(command: string): Promise<ProgramRun[]> {
    return this.#script(command, START);
  }

  recipe(path: string, name: string): Promise<ProgramRun[]> {
    return this.#recipe(path, name, START);
  }

  #recipesIn(path: string): Promise<Recipes> {
    return getOrCreate(this.#recipes, path, async () => recipesOf(path, await this.read(path)));
  }

  async #script(script: string, place: Place, extraArgs: string[] = []): Promise<ProgramRun[]> {
    if (this.#scriptsLeft-- <= 0) return [];
    const steps = stepsOf(script);
    const runs: ProgramRun[] = [];
    let { folder } = place;
    for (const step of steps) {
      const use = toolUseOf(step === steps.at(-1) ? [...step.words, ...extraArgs] : step.words);
      if (use.tool === 'cd' && /^[\w.]/.test(use.args[0] ?? '')) folder = posix.join(folder, use.args[0] ?? '');
      runs.push(...(await this.#use(use, { ...place, folder, counts: place.counts && step.counts })));
    }
    return runs;
  }

  async #use(use: ToolUse, place: Place): Promise<ProgramRun[]> {
    const { tool, args } = use;
    if (PACKAGE_MANAGERS.has(tool) || WORKSPACE_RUNNERS.has(tool)) return this.#packageScript(use, place);
    if (tool === 'node' && args[0] === '--run') return this.#packageScript({ tool: 'npm', args: args.slice(1) }, place);
    if (SCRIPT_RUNNERS.has(tool)) return this.#severalScripts(args, place);
    if (RECIPE_FILES.has(tool)) return this.#targets(use, place);
    if (SHELLS.has(tool) && /^-\w*c$/.test(args[0] ?? '')) return this.#script(args[1] ?? '', place);

    const { counts, via, isInCheck, folder } = place;
    const executed = executedFile(use);
    const file = executed && posix.join(folder, executed);
    const text = file && !/\.([cm]?[jt]s|py|rb|pl)$/.test(file) ? await this.read(file) : undefined;
    const isShell = text !== undefined && !/^#!.*(node|python|ruby|perl)/.test(text);
    if (!file || !isShell) return [{ ...use, counts, folder, via, isInCheck, file }];
    if (place.callers.includes(file)) return [];
    const script = args.some((arg) => /^-[a-z]*e[a-z]*$/.test(arg)) ? `set -e\n${text}` : text;
    return this.#script(script, entering(place, file, posix.basename(file)));
  }

  async #recipe(path: string, name: string, place: Place, extraArgs: string[] = []): Promise<ProgramRun[]> {
    const recipe = (await this.#recipesIn(path)).get(name);
    if (!recipe || place.callers.includes(`${path} ${name}`) || this.#scriptsLeft-- <= 0) return [];
    const inside = { ...entering(place, path, name), folder: posix.dirname(path) };
    const runs: ProgramRun[] = [];
    for (const needed of recipe.needs) runs.push(...(await this.#recipe(path, needed, inside)));
    for (const script of recipe.scripts) runs.push(...(await this.#script(script, inside, extraArgs)));
    return runs;
  }

  async #packageScript({ tool, args }: ToolUse, place: Place): Promise<ProgramRun[]> {
    const { folder, operands } = splitArguments(args, place.folder);
    const [word = ''] = operands.filter((operand) => !RUN_WORD.test(operand));
    const name = word === 't' ? 'test' : word;
    const rest = args.slice(args.indexOf(word) + 1).filter((arg) => arg !== '--');
    const manifest = posix.join(folder, 'package.json');
    if (WORKSPACE_RUNNERS.has(tool) || args.some((arg) => IN_WORKSPACES.test(arg))) {
      const { counts, via } = place;
      const filters = args.filter(
        (arg, at) => /^--(filter|workspace)=/.test(arg) || TAKES_VALUE.test(args[at - 1] ?? ''),
      );
      const filterArgs = filters.map((filter) => `--filter=${filter.replace(/^--\w+=/, '')}`);
      const runs: ProgramRun[] = [
        { tool: `${tool} ${name}`, args: filterArgs, counts, folder, via, isInCheck: isCheckName(name) },
      ];
      for (const path of this.workspaces) if (path !== manifest) runs.push(...(await this.#recipe(path, name, place)));
      return runs;
    }
    // pnpm, yarn and bun also run an installed program by its name.
    const isScript = (await this.#recipesIn(manifest)).has(name);
    if (!isScript && tool !== 'npm' && kindOfTool(name) !== 'chore' && (kindOfTool(name) || name.includes('.')))
      return this.#use(toolUseOf([name, ...rest]), place);
    const passedOn = tool === 'npm' && !args.includes('--') ? rest.filter((arg) => operands.includes(arg)) : rest;
    return this.#recipe(manifest, name, place, passedOn);
  }

  async #severalScripts(args: string[], place: Place): Promise<ProgramRun[]> {
    const manifest = posix.join(place.folder, 'package.json');
    const names = [...(await this.#recipesIn(manifest)).keys()];
    const runs: ProgramRun[] = [];
    for (const arg of args.filter((each) => !each.startsWith('-'))) {
      const [start = '', wildcard] = arg.replace(/^p?npm:/, '').split('*');
      const matching = names.filter((name) => (wildcard === undefined ? name === start : name.startsWith(start)));
      for (const name of matching) runs.push(...(await this.#recipe(manifest, name, place)));
      if (arg.includes(' ')) runs.push(...(await this.#script(arg, place)));
    }
    return runs;
  }

  async #targets({ tool, args }: ToolUse, place: Place): Promise<ProgramRun[]> {
    const { folder, operands } = splitArguments(args, place.folder);
    const counts = place.counts && !args.some((arg) => /^(-i|-n|--ignore-errors|--dry-run)$/.test(arg));
    for (const name of RECIPE_FILES.get(tool) ?? []) {
      const path = posix.join(folder, name);
      const [first] = (await this.#recipesIn(path)).keys();
      if (first === undefined) continue;
      const targets = operands.filter((operand) => !/=|^\d+$/.test(operand));
      const runs: ProgramRun[] = [];
      for (const target of targets.length > 0 ? targets : [first])
        runs.push(...(await this.#recipe(path, target, { ...place, counts })));
      return runs;
    }
    return [];
  }
}

function entering(place: Place, path: string, name: string): Place {
  const callers = [...place.callers, path, `${path} ${name}`];
  return { ...place, via: [...place.via, path], isInCheck: isCheckName(name), callers };
}

function splitArguments(args: string[], from: string): { folder: string; operands: string[] } {
  const words = args.flatMap((arg) => (FOLDER_OPTION.test(arg.split('=')[0] ?? '') ? arg.split('=') : [arg]));
  const folder = words.find((_, at) => FOLDER_OPTION.test(words[at - 1] ?? '')) ?? '.';
  const isValue = (at: number): boolean =>
    [FOLDER_OPTION, TAKES_VALUE].some((option) => option.test(words[at - 1] ?? ''));
  const operands = words.filter((word, at) => !word.startsWith('-') && word !== 'workspace' && !isValue(at));
  return { folder: posix.join(from, folder), operands };
}

/** The file that a command runs as a program. `node --check` and `sh -n` only read theirs. */
function executedFile({ tool, args }: ToolUse): string | undefined {
  const isInterpreted = INTERPRETERS.has(tool) && !args.some((arg) => /^(--check|-c|-n|--eval)$/.test(arg));
  const file = isInterpreted
    ? args.find((arg, at) => !arg.startsWith('-') && !/^(-r|--import|--require)$/.test(args[at - 1] ?? ''))
    : tool;
  const isInProject = file !== undefined && /^[\w.][\w ./-]*$/.test(file) && !file.includes('node_modules');
  return isInProject && (isInterpreted || tool.includes('/') || /\.[cm]?[jt]s$/.test(tool)) ? file : undefined;
}
