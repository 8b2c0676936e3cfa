import { printable } from '../tui/text.ts';

type Interpolated = Markup | string | number | false | null | undefined | Interpolated[];

/** Escaped HTML. Only `markup` can create an instance, so a plain string is never mistaken for HTML. */
class Markup {
  constructor(private readonly source: string) {}

  toString(): string {
    return this.source;
  }
}
export type { Markup };

/** Template tag for all HTML. Escapes every interpolated value that is not already `Markup`. Attributes must be quoted. */
export function markup(literals: TemplateStringsArray, ...contents: Interpolated[]): Markup {
  return new Markup(literals.map((literal, index) => literal + toHtml(contents[index])).join(''));
}

function toHtml(content: Interpolated): string {
  if (content instanceof Markup) return content.toString();
  if (Array.isArray(content)) return content.map(toHtml).join('');
  if (content === false || content === null || content === undefined) return '';
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
