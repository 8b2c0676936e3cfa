import hljs from 'highlight.js/lib/common';
import type { Style } from '../tui/text.ts';
import { paint } from './style.ts';

const MAX_HIGHLIGHTED_CHARS = 40_000;

const STYLES: Record<string, Style | undefined> = {
  keyword: 'magenta',
  'selector-tag': 'magenta',
  name: 'magenta',
  string: 'green',
  regexp: 'green',
  addition: 'green',
  deletion: 'red',
  number: 'yellow',
  literal: 'yellow',
  title: 'blue',
  section: 'blue',
  built_in: 'cyan',
  type: 'cyan',
  attr: 'cyan',
  comment: 'dim',
  meta: 'dim',
};
const ENTITIES: Record<string, string> = { '&lt;': '<', '&gt;': '>', '&amp;': '&', '&quot;': '"', '&#x27;': "'" };

/** Syntax-highlights a code block. Each line opens and closes its own colours, so lines can be printed separately. */
export function highlightCode(code: string, info = ''): string[] {
  const [language = ''] = info.split(/\s/);
  if (!hljs.getLanguage(language) || code.length > MAX_HIGHLIGHTED_CHARS) return code.split('\n');
  const scopes: (Style | undefined)[] = [];
  const pieces = hljs.highlight(code, { language, ignoreIllegals: true }).value.split(/(<[^>]*>|\n)/);
  const painted = pieces.map((piece) => {
    if (piece === '</span>') scopes.pop();
    else if (piece.startsWith('<')) scopes.push(STYLES[/hljs-([\w-]+)/.exec(piece)?.[1] ?? '']);
    else {
      const [words, style] = [piece.replace(/&[^;]+;/g, (entity) => ENTITIES[entity] ?? entity), scopes.at(-1)];
      return style && words.trim() ? paint(style, words) : words;
    }
    return '';
  });
  return painted.join('').split('\n');
}
