import type { JsonObject } from './json.ts';
import { Rejection } from './rejection.ts';
import type { Transcript } from './transcript.ts';
import type { ModelServerOptions } from './types.ts';

/** The refusals that depend on the account, the gateway or the model, and that a test turns on. */
export function checkAccount(body: JsonObject, { entries }: Transcript, options: ModelServerOptions): void {
  const { unknownFields = [], isUnverified, isTextOnly, refusedImage, flaggedText, affordableTokens } = options;
  const unknown = unknownFields.find((field) => JSON.stringify(body).includes(`"${field}":`));
  if (unknown) throw new Rejection(`${unknown}: Extra inputs are not permitted`);
  if (isUnverified && (body.reasoning as JsonObject | undefined)?.summary)
    throw new Rejection('Your organization must be verified to generate reasoning summaries.', {
      code: 'unsupported_value',
    });

  const images = entries.filter((entry) => entry.kind === 'image');
  if (isTextOnly && images.length > 0)
    throw new Rejection('No endpoints found that support image input', { status: 404 });
  if (refusedImage && images.some(({ data }) => data.endsWith(refusedImage)))
    throw new Rejection('Could not process image', { code: 'image_parse_error' });
  if (flaggedText && JSON.stringify(body).includes(flaggedText))
    throw new Rejection('This input was flagged for possible risk.', { code: 'bio_policy' });

  const requested = Number(body.max_output_tokens ?? body.max_tokens ?? 65_536);
  if (affordableTokens !== undefined && requested > affordableTokens) {
    const message = `This request requires more credits, or fewer max_tokens. You requested up to ${requested} tokens, but can only afford ${affordableTokens}.`;
    throw new Rejection(message, { status: 402 });
  }
}
