import { isUnder } from '../../src/core/paths.ts';

/*
 * A model of how Seatbelt decides, from what others have measured with sandbox-exec. Rules for the operation itself come before
 * rules for a wildcard that covers it, whatever their order, and those before the default. Among equals, the last match holds.
 */

type Form = string | Form[];

/** Reads the arguments of `sandbox-exec`, and gives whether its profile allows an operation on a path with no links in it. */
export function seatbeltVerdicts(args: string[]): (operation: string, path: string) => boolean {
  const at = args.indexOf('-p');
  const definitions = args.slice(0, at).filter((_, index) => args[index - 1] === '-D');
  const params = new Map(definitions.map((text) => [text.split('=')[0], text.slice(text.indexOf('=') + 1)]));
  const rules = parse(args[at + 1]!).filter(([verb]) => verb !== 'version');

  const textOf = (form: Form): string =>
    typeof form === 'string' ? (JSON.parse(form) as string) : params.get(textOf(form[1]!))!;
  const matches = ([kind, ...rest]: Form[], path: string): boolean => {
    if (kind === 'subpath') return isUnder(path, textOf(rest[0]!));
    if (kind === 'prefix') return path.startsWith(textOf(rest[0]!));
    if (kind === 'literal') return path === textOf(rest[0]!);
    if (rest[0] === 'unix-socket') return matches(rest[1] as Form[], path);
    throw new Error(`The model has no filter ${JSON.stringify(kind)}.`);
  };
  return (operation, path) => {
    const wildcard = `${/^(file-read|file-write|network)/.exec(operation)?.[0]}*`;
    for (const name of [operation, wildcard, 'default']) {
      const rule = rules.findLast((form) => {
        const filters = form.filter((part) => Array.isArray(part));
        return form.includes(name) && (filters.length === 0 || filters.some((filter) => matches(filter, path)));
      });
      if (rule) return rule[0] === 'allow';
    }
    return false;
  };
}

function parse(profile: string): Form[][] {
  const open: Form[][] = [[]];
  for (const token of profile.match(/"[^"]*"|[()]|[^\s()]+/g) ?? []) {
    if (token === '(') open.push([]);
    else {
      const form = token === ')' ? open.pop()! : token;
      open.at(-1)!.push(form);
    }
  }
  if (open.length !== 1) throw new Error('The profile has unbalanced brackets.');
  return open[0] as Form[][];
}
