import { imageMeta } from 'image-meta';
import { toolFailure } from './errors.ts';
import type { Image } from './messages.ts';

/** Limits that every provider accepts. An image that a provider refuses would stay in the transcript and fail every request. */
export const MAX_IMAGE_BYTES = 3_750_000;
export const MAX_IMAGE_SIDE = 2000;

const IMAGE_SIGNATURES: [Image['mediaType'], RegExp][] = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
];

/** Converts a file's bytes to an image part, or undefined if they are no image. It may still need `withImagesScaled`. */
export function asImage(bytes: Buffer): Image | undefined {
  const start = bytes.subarray(0, 12).toString('hex');
  const [mediaType] = IMAGE_SIGNATURES.find(([, signature]) => signature.test(start)) ?? [];
  return mediaType && { type: 'image', mediaType, base64: bytes.toString('base64') };
}

/** Whether an image is within the size limits of every provider. Throws if the image is damaged. */
export function fitsProviders(bytes: Buffer): boolean {
  try {
    const { width, height } = imageMeta(bytes);
    return bytes.length <= MAX_IMAGE_BYTES && Math.max(width, height) <= MAX_IMAGE_SIDE;
    // oxlint-disable-next-line myco/no-blind-catch -- the parser reports a damaged image as a TypeError or a RangeError.
  } catch {
    throw toolFailure('The image is damaged.');
  }
}
