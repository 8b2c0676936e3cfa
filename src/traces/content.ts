import type { ErrorInfo } from '../core/errors.ts';
import { clipped, type Content, type ReplyPart } from '../core/messages.ts';
import type { Redact } from '../core/secrets.ts';
import type { SpanFailure } from './open-spans.ts';

const LONGEST_TEXT = 4000;
const MOST_PARTS = 8;

/** All text from a user, a model or a command enters a span through here. It is left out unless the user has turned on content. */
export class SpanContent {
  constructor(
    private readonly isCaptured: boolean,
    private readonly redact: Redact,
  ) {}

  text(value: string | undefined): string | undefined {
    // Redacting comes first, since clipping could cut a key in two.
    return this.isCaptured && value ? clipped(this.redact(value), LONGEST_TEXT) : undefined;
  }

  failure(error: ErrorInfo | undefined): SpanFailure | undefined {
    return error && { code: error.code, message: this.text(error.message) };
  }

  /** A list of one message, as the GenAI conventions write it. Images are left out. */
  messages(header: { role: string; finish_reason?: string }, parts: Content | ReplyPart[]): string | undefined {
    if (!this.isCaptured) return undefined;
    const shown = parts.slice(-MOST_PARTS).flatMap((part): object[] => {
      if (part.type === 'image') return [];
      if (part.type !== 'call') return [{ type: part.type, content: this.text(part.text) ?? '' }];
      return [{ type: 'tool_call', id: part.id, name: this.text(part.name), arguments: this.text(part.arguments) }];
    });
    return JSON.stringify([{ ...header, parts: shown }]);
  }
}
