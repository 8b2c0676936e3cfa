/* Reads a shell script as the commands that it runs, and works out for each whether its failure fails the script. */

import { forEachChild, parse, type AndOr, type Command, type If, type Statement, type SyntaxNode } from 'unbash';
import { withoutBomOrCr } from '../changed-lines.ts';

export interface ScriptStep {
  words: string[];
  /** False if the script can succeed though this command fails, or never gets to it. */
  counts: boolean;
}

/** Variables from which test runners take further arguments. */
const ARGUMENT_VARIABLE = /^(PYTEST_ADDOPTS|GOFLAGS|SPEC_OPTS|TESTOPTS|MAVEN_ARGS)$/;
/** How a script deals with a failure without hiding it: it exits, or notes the failure for later. */
const PASSES_FAILURE_ON = /\b(exit|return) +["$1-9]|\b(false|die|fail\w*|abort|error)( |;|$)|\w\+?=["$(1-9]/m;
/** A command whose failure a leading `!` turns into success. Searches and shell tests are exempt, since `! grep` is a real check. */
const INVERTED_CHECK = /^! (?!e?grep|rg|git|test|\[)/;
const PRINTED_TEXT = /\b(echo|printf) [^;\n]*/g;
const LONGEST_SCRIPT = 100_000;

/** `stopsOnError` is for scripts that run as with `set -e`, as those of CI do. */
export function stepsOf(source: string, stopsOnError = false): ScriptStep[] {
  const text = withoutBomOrCr(source).slice(0, LONGEST_SCRIPT);
  const reader = new StepReader(text, stopsOnError || /^#!.* -\w*e/.test(text));
  try {
    reader.visit(parse(text), !/\btrap +["']exit 0/.test(text));
  } catch (error) {
    // The script is nested deeper than the stack allows.
    if (!(error instanceof RangeError)) throw error;
  }
  return reader.steps;
}

class StepReader {
  readonly steps: ScriptStep[] = [];
  /** The arguments that exported variables give to every later command. */
  readonly #exported: string[] = [];

  constructor(
    private readonly source: string,
    private stopsOnError: boolean,
  ) {}

  /** `counts` is whether the failure of `node` as a whole fails the script. */
  visit(node: SyntaxNode, counts: boolean): void {
    if (node.type === 'Script' || node.type === 'CompoundList') this.#sequence(node.commands, counts);
    else if (node.type === 'AndOr') this.#chain(node, counts);
    else if (node.type === 'If') this.#branches(node, counts);
    else if (node.type === 'Command') this.#command(node, counts);
    else if (node.type === 'TestCommand') this.steps.push({ words: this.#textOf(node).split(/\s+/), counts });
    else if (node.type === 'Function') this.visit(node.body, true);
    else if (node.type === 'For') {
      this.steps.push({ words: ['for', ...(node.wordlist ?? []).map(({ value }) => value)], counts });
      this.visit(node.body, counts);
    } else if (node.type === 'Pipeline') {
      const reportsAll = this.source.includes('pipefail');
      for (const stage of node.commands) this.visit(stage, counts && (reportsAll || stage === node.commands.at(-1)));
    } else forEachChild(node, (child) => this.visit(child, counts));
  }

  #sequence(statements: readonly Statement[], counts: boolean, isCondition = false): void {
    let isReached = true;
    for (const [index, statement] of statements.entries()) {
      const text = this.#textOf(statement.command);
      const next = statements[index + 1];
      const isRead = !next || this.stopsOnError || /\$\?|^exit\s*;?$/.test(this.#textOf(next));
      const isAwaited = !statement.background || /\bwait +["$-]/.test(this.source);
      const handlesFailure = /\|\||^if /.test(text) && this.#passesFailureOn(statement);
      const isInverted = !isCondition && INVERTED_CHECK.test(text);
      this.visit(statement.command, isReached && isAwaited && (handlesFailure || (counts && isRead && !isInverted)));
      if (/^(exit|return)( +0)?$|^exec true$/.test(text)) isReached = false;
      const [, sign] = /^set +([-+])(?:\w{0,8}e|o errexit)/.exec(text) ?? [];
      if (sign) this.stopsOnError = sign === '-';
    }
  }

  #chain({ commands, operators }: AndOr, counts: boolean): void {
    let isReached = true;
    for (const [index, command] of commands.entries()) {
      const fallback = commands[operators.lastIndexOf('||') + 1];
      const isCaught = operators.includes('||', index) && fallback && !this.#passesFailureOn(fallback);
      this.visit(command, counts && isReached && !isCaught);
      if (operators[index] === '||' || /^exit( +0)?$/.test(this.#textOf(command))) isReached = false;
    }
  }

  #branches(node: If, counts: boolean): void {
    const isDead = /^(false|! true);?$/.test(this.#textOf(node.clause));
    const isDecisive = this.#passesFailureOn({ pos: node.clause.end, end: node.end });
    this.#sequence(node.clause.commands, counts && isDecisive, true);
    this.visit(node.then, counts && !isDead);
    for (const branch of [...node.elif, node.else]) if (branch) this.visit(branch, counts);
  }

  #command({ name, args, prefix }: Command, counts: boolean): void {
    if (!name) return;
    const words = [name.value, ...args.map((arg) => (arg.type === 'Word' ? arg.value : arg.text))];
    if (name.value === 'export') this.#exported.push(...args.flatMap(argumentsSetBy));
    this.steps.push({ words: [...words, ...prefix.flatMap(argumentsSetBy), ...this.#exported], counts });
  }

  #passesFailureOn(range: { pos: number; end: number }): boolean {
    return PASSES_FAILURE_ON.test(this.#textOf(range).replace(PRINTED_TEXT, ''));
  }

  #textOf({ pos, end }: { pos: number; end: number }): string {
    return this.source.slice(pos, end).trim();
  }
}

function argumentsSetBy(node: SyntaxNode): string[] {
  const isArguments = node.type === 'Assignment' && ARGUMENT_VARIABLE.test(node.name);
  return isArguments && node.value.type === 'Word' ? node.value.value.split(/\s+/) : [];
}
