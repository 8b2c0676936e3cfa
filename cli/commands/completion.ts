/* `myco completion`: the scripts are generated from the command definitions, so they never go out of date. */
import { Argument, type Command, type Option } from 'commander';
import { BUILT_IN_AGENT_NAMES } from '../../src/internal.ts';
import { print } from '../output.ts';

const SCRIPTS = { bash, zsh, fish };

export function addCompletion(program: Command): void {
  program
    .command('completion')
    .description('print the script that makes a shell complete commands and flags')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell](program)));
}

function flagsOf({ options }: Command): string[] {
  return [...options.flatMap(({ long }) => long ?? []), '--help'];
}

/** The values to offer for an option. `--agent` has no `choices`, since the config can add to them. */
function valuesOf({ long, argChoices }: Option): string[] | undefined {
  return long === '--agent' ? BUILT_IN_AGENT_NAMES : argChoices;
}

/** The arms of a shell `case` on "COMMAND PREVIOUS-WORD". The syntax is the same in bash and zsh. */
function caseArms(program: Command): string {
  const allOptions = [program, ...program.commands].flatMap(({ options }) => options);
  const choices = new Map(allOptions.map((option) => [option.long, valuesOf(option)]));
  const arm = (pattern: string, words: string[]): string => `    ${pattern}) offered='${words.join(' ')}' ;;`;
  return [
    ...[...choices].flatMap(([flag, words]) => (words ? arm(`*' ${flag}'`, words) : [])),
    ...program.commands.map((command) =>
      arm(`'${command.name()} '*`, [...(command.registeredArguments[0]?.argChoices ?? []), ...flagsOf(command)]),
    ),
    arm(`' '*`, [...program.commands.map((command) => command.name()), ...flagsOf(program)]),
    arm('*', flagsOf(program)),
  ].join('\n');
}

function bash(program: Command): string {
  return `_myco() {
  local offered command=
  [ "$COMP_CWORD" -gt 1 ] && command=\${COMP_WORDS[1]}
  case "$command \${COMP_WORDS[COMP_CWORD-1]}" in
${caseArms(program)}
  esac
  [[ $offered == -* && \${COMP_WORDS[COMP_CWORD]} != -* ]] || COMPREPLY=($(compgen -W "$offered" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _myco myco`;
}

function zsh(program: Command): string {
  return `_myco() {
  local offered command=
  (( CURRENT > 2 )) && command=$words[2]
  case "$command $words[CURRENT-1]" in
${caseArms(program)}
  esac
  if [[ $offered == -* && $PREFIX != -* ]]; then _files; else compadd -- \${=offered}; fi
}
compdef _myco myco`;
}

function fish(program: Command): string {
  const quoted = (words: string): string => `'${words.replace(/['\\]/g, '\\$&')}'`;
  const flagLines = ({ options }: Command, when: string): string[] =>
    options.map((option) => {
      const { long = '', required, description } = option;
      const values = valuesOf(option);
      const value = values ? ` -x -a ${quoted(values.join(' '))}` : required ? ' -r' : '';
      return `complete -c myco -n ${quoted(when)} -l ${long.slice(2)}${value} -d ${quoted(description)}`;
    });
  return [
    ...flagLines(program, '__fish_use_subcommand'),
    ...program.commands.flatMap((command) => [
      `complete -c myco -n __fish_use_subcommand -f -a ${command.name()} -d ${quoted(command.description())}`,
      ...flagLines(command, `__fish_seen_subcommand_from ${command.name()}`),
    ]),
  ].join('\n');
}
