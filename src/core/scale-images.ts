/* Scales images down to what providers accept. The host program must not import this file: sharp has a binary of its own. */
import { messageOf, toolFailure } from './errors.ts';
import { fitsProviders, MAX_IMAGE_BYTES, MAX_IMAGE_SIDE } from './images.ts';
import { text, type Content, type Image } from './messages.ts';

/** A small file can declare a picture that would fill the memory. */
const MOST_PIXELS = 120_000_000;
const LONGEST_SCALING_SECONDS = 30;
/** Tried in turn. PNG keeps the text of a screenshot sharp, and the last fits even if the picture is pure noise. */
const ENCODINGS = [{ format: 'png' }, { format: 'jpeg', quality: 85 }, { format: 'jpeg', quality: 50 }] as const;

/** Replaces each image that is too large with a smaller copy, and a note of its real size. */
export async function withImagesScaled(content: Content): Promise<Content> {
  const parts: Content = [];
  for (const part of content) {
    const fits = part.type !== 'image' || fitsProviders(Buffer.from(part.base64, 'base64'));
    parts.push(...(fits ? [part] : await scaled(part).catch(explainFailure)));
  }
  return parts;
}

async function scaled({ mediaType, base64 }: Image): Promise<Content> {
  const { default: sharp } = await import('sharp');
  const source = sharp(Buffer.from(base64, 'base64'), { limitInputPixels: MOST_PIXELS, failOn: 'error' });
  const { width, height } = (await source.metadata()).autoOrient;
  const resized = source
    .timeout({ seconds: LONGEST_SCALING_SECONDS })
    .autoOrient()
    .resize(MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, { fit: 'inside', withoutEnlargement: true });

  for (const { format, ...options } of ENCODINGS) {
    if (format === 'png' && mediaType === 'image/jpeg') continue;
    // JPEG has no transparency, and would show it as black.
    const picture = format === 'jpeg' ? resized.clone().flatten({ background: 'white' }) : resized.clone();
    const { data, info } = await picture.toFormat(format, options).toBuffer({ resolveWithObject: true });
    if (data.length > MAX_IMAGE_BYTES) continue;
    const note = `[The image is ${width}x${height} pixels, and is shown at ${info.width}x${info.height}.]`;
    return [{ type: 'image', mediaType: `image/${format}`, base64: data.toString('base64') }, ...text(note)];
  }
  throw new Error('it does not compress');
}

/** Turns any error from sharp into a tool failure, since sharp has no error class for a bad picture or an unsupported platform. */
function explainFailure(error: unknown): never {
  const [reason] = messageOf(error).split('\n');
  throw toolFailure(`The image is too large for a model, and could not be scaled: ${reason}`);
}
