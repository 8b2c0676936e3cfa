/* Parses front matter as YAML, or key by key where the files of other programs are not valid YAML. */
import { isMap, Lexer, parseDocument, Parser } from 'yaml';
import * as z from 'zod';
import { UnreadableFile } from '../core/project-file.ts';

const MOST_ALIASES = 100;
const DEEPEST_NESTING = 40;
/** A list of tools that YAML rejects, such as `*` or `Bash(git diff: *)`, but that can be read in only one way. */
const PLAIN_LIST = /^[\w ,()*:./-]*$/;

type Entry = [key: string, value: unknown];

/** The keys and values of front matter. Throws `UnreadableFile` where one of `restrictions` could be misread. */
export function headerEntries(header: string, restrictions: string[]): Entry[] {
  return yamlEntries(header) ?? lenientEntries(header, restrictions);
}

/** The entries of strict YAML. Undefined if the text is not a YAML mapping with distinct keys. */
function yamlEntries(text: string): Entry[] | undefined {
  refuseIfTooDeep(text);
  const document = parseDocument(text, {
    schema: 'failsafe',
    merge: true,
    logLevel: 'error',
    prettyErrors: false,
    uniqueKeys: false,
  });
  // Repeated keys are found here, because the `yaml` library's own search for them takes quadratic time.
  const keys = isMap(document.contents) ? document.contents.items.map(({ key }) => String(key)) : [];
  if (document.errors.length > 0 || new Set(keys).size < keys.length) return undefined;
  try {
    const mapping = z.record(z.string(), z.unknown()).safeParse(document.toJS({ maxAliasCount: MOST_ALIASES }) ?? {});
    return mapping.data && Object.entries(mapping.data);
  } catch (error) {
    // The library has no error class of its own for an alias or a merge that it cannot resolve, or for too many of them.
    if (error instanceof Error && /alias|^Merge sources/i.test(error.message)) return undefined;
    throw error;
  }
}

/** Building a document recurses, and a stack overflow there can abort Node. So depth is checked with the non-recursive parser. */
function refuseIfTooDeep(text: string): void {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > DEEPEST_NESTING) throw new UnreadableFile('its front matter is nested too deeply');
  }
}

/** Parses each key by itself, and takes its value as text if that fails. Descriptions often hold colons that YAML forbids. */
function lenientEntries(header: string, restrictions: string[]): Entry[] {
  const entries: Entry[] = [];
  for (const block of header.split(/^(?=[A-Za-z][\w-]*:)/m))
    entries.push(...(yamlEntries(block) ?? textEntries(block, restrictions)));
  const repeated = restrictions.find((key) => entries.filter(([each]) => each === key).length > 1);
  if (repeated) throw new UnreadableFile(`its front matter has \`${repeated}\` twice`);
  return entries;
}

function textEntries(block: string, restrictions: string[]): Entry[] {
  const [, key, rest = block] = /^([\w-]+):(.*)$/s.exec(block) ?? [];
  const value = rest.trim();
  const isAlias = /^\*\w/.test(value);
  if (key && restrictions.includes(key) && (isAlias || !PLAIN_LIST.test(value)))
    throw new UnreadableFile(`the value of \`${key}\` is not valid YAML. Check its quotes, brackets and indentation`);
  const nested = restrictions.find((each) => new RegExp(`(?:^|[{,])[^\\w\\n]{0,80}${each}["' ]*[:=]`, 'm').test(rest));
  if (nested)
    throw new UnreadableFile(`its front matter is not valid YAML near \`${nested}\`. Start a line with \`${nested}:\``);
  return key ? [[key, value]] : [];
}
