import { LineCounter, parseDocument, visit } from 'yaml';
import { locatorOf, type Locate } from './front-matter.ts';
import type { Diagnostics } from './plan.ts';

const MAX_CHARACTERS = 2 * 1024 * 1024;
const MAX_DEPTH = 40;
const STARTS_AS_JSON = /^\s*(?:\{\s*["}]|\[\s*\{)/;

/** A JSON or YAML plan. Its nodes keep their positions in the file, so that a done flag can be changed in place. */
export interface DataFile {
  root: unknown;
  locate: Locate;
}

/** Parses a JSON or YAML plan. Returns undefined unless the file's extension says so, or the text starts like JSON. */
export function readDataFile(lines: string[], diagnostics: Diagnostics): DataFile | undefined {
  const text = lines.join('\n');
  const isJson = /\.json$/i.test(diagnostics.file) || STARTS_AS_JSON.test(text);
  if (!isJson && !/\.ya?ml$/i.test(diagnostics.file)) return undefined;
  if (text.length > MAX_CHARACTERS) throw diagnostics.invalid(1, 'the plan is over 2 MB.', 'Split it into several.');
  if (isJson) refuseInvalidJson(text, diagnostics);

  // JSON goes through the YAML parser too, because that parser keeps the position of each value.
  const lineCounter = new LineCounter();
  const locate = locatorOf(lineCounter, 0);
  const source = isJson ? text.replaceAll('\t', ' ') : text;
  const document = parseDocument(source, { lineCounter, logLevel: 'error', prettyErrors: false });
  const [error] = document.errors;
  if (error) throw diagnostics.invalid(locate(error.pos[0]).line, `this cannot be read: ${error.message}.`);
  visit(document, {
    Alias(_, { range }) {
      throw diagnostics.invalid(locate(range?.[0] ?? 0).line, 'a plan cannot use an alias.', 'Write the value out.');
    },
    Collection(_, { range }, path) {
      if (path.length > MAX_DEPTH) throw diagnostics.invalid(locate(range?.[0] ?? 0).line, 'this nests too deeply.');
    },
  });
  return { root: document.contents, locate };
}

function refuseInvalidJson(text: string, diagnostics: Diagnostics): void {
  try {
    JSON.parse(text);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const position = Number(/at position (\d+)/.exec(error.message)?.[1] ?? 0);
    const message = `this is not valid JSON: ${error.message.replace(/\s+/g, ' ')}.`;
    const hint = 'JSON allows no comment, and no comma before a closing bracket.';
    throw diagnostics.invalid(text.slice(0, position).split('\n').length, message, hint);
  }
}
