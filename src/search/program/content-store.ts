import MiniSearch from 'minisearch';
import { digestOf } from '../content-hash.ts';
import { passagesOf, type PassageText } from './passages.ts';

const CJK = '[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}]';
/** Chinese and Japanese put no spaces between words, so each of their characters is indexed as a word. */
const WORD = new RegExp(`${CJK}|(?:(?!${CJK})[\\p{L}\\p{M}\\p{N}]){1,64}`, 'gu');

export interface Passage extends PassageText {
  id: number;
  vector?: Float32Array;
}

export interface FileContent {
  digest: string;
  passages: Passage[];
  /** How many indexed files have this content. At zero it is removed from the index. */
  fileCount: number;
}

/** The text of all indexed files, with its full-text index. Identical files, as in worktrees, share one entry. */
export class ContentStore {
  readonly #byDigest = new Map<string, FileContent>();
  readonly #fullText = new MiniSearch<Passage>({ fields: ['text'], tokenize: wordsOf, processTerm: termsOf });
  #lastId = 0;

  retain(text: string): FileContent {
    const digest = digestOf(text);
    let content = this.#byDigest.get(digest);
    if (!content) {
      const passages = passagesOf(text).map((excerpt) => ({ ...excerpt, id: ++this.#lastId }));
      this.#fullText.addAll(passages);
      this.#byDigest.set(digest, (content = { digest, passages, fileCount: 0 }));
    }
    content.fileCount++;
    return content;
  }

  release(content: FileContent | undefined): void {
    if (!content || --content.fileCount > 0) return;
    this.#fullText.removeAll(content.passages);
    this.#byDigest.delete(content.digest);
  }

  /** Maps the id of each passage that has a word of the query to its BM25 score. */
  scores(query: string): Map<number, number> {
    const results = this.#fullText.search(query, { prefix: (term) => term.length > 3 });
    return new Map(results.map(({ id, score }) => [Number(id), score]));
  }
}

function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** The terms to index a word under: `parseHTTPHeader` is also found by `parse`, `http` and `header`. */
function termsOf(word: string): string[] {
  const parts = word.split(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/);
  return (parts.length > 1 ? [word, ...parts] : parts).map((term) => term.toLowerCase());
}
