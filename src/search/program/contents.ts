import MiniSearch from 'minisearch';
import { digestOf } from '../digest.ts';
import { passagesOf, type Excerpt } from './passages.ts';

export interface Passage extends Excerpt {
  id: number;
  vector?: Float32Array;
}

export interface Content {
  digest: string;
  passages: Passage[];
  /** How many files have it. */
  holders: number;
}

/** The text of all indexed files, with its full-text index. Files that are the same, as most in a worktree are, share one entry. */
export class Contents {
  readonly #byDigest = new Map<string, Content>();
  readonly #fullText = new MiniSearch<Passage>({ fields: ['text'], tokenize: wordsOf, processTerm: termsOf });
  #lastId = 0;

  hold(text: string): Content {
    const digest = digestOf(text);
    let content = this.#byDigest.get(digest);
    if (!content) {
      const passages = passagesOf(text).map((excerpt) => ({ ...excerpt, id: ++this.#lastId }));
      this.#fullText.addAll(passages);
      this.#byDigest.set(digest, (content = { digest, passages, holders: 0 }));
    }
    content.holders++;
    return content;
  }

  release(content: Content | undefined): void {
    if (!content || --content.holders > 0) return;
    this.#fullText.removeAll(content.passages);
    this.#byDigest.delete(content.digest);
  }

  /** The BM25 score of each passage that has a word of the query, by its id. */
  scores(query: string): Map<number, number> {
    const results = this.#fullText.search(query, { prefix: (term) => term.length > 3 });
    return new Map(results.map(({ id, score }) => [Number(id), score]));
  }
}

function wordsOf(text: string): string[] {
  return (
    text.match(
      /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{M}\p{N}]){1,64}/gu,
    ) ?? []
  );
}

/** `parseHTTPHeader` is found by its parts too. */
function termsOf(word: string): string[] {
  const parts = word.split(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/);
  return (parts.length > 1 ? [word, ...parts] : parts).map((term) => term.toLowerCase());
}
