import { randomBytes } from 'node:crypto';
import { imageMeta } from 'image-meta';
import sharp, { type Sharp } from 'sharp';
import { expect, test } from 'vitest';
import { mentionsIn, readAttachments } from '../../src/context/attachments.ts';
import { asImage } from '../../src/core/images.ts';
import { textOf, type Content } from '../../src/core/messages.ts';
import { withImagesScaled } from '../../src/core/scale-images.ts';
import { contentOfResult, withUsableImages } from '../../src/mcp/content.ts';
import { PIXEL } from '../support/replies.ts';
import { scratch } from '../support/scratch.ts';

const wide = () => sharp({ create: { width: 4000, height: 20, channels: 3, background: 'red' } });
const noise = () => sharp(randomBytes(1200 * 1200 * 3), { raw: { width: 1200, height: 1200, channels: 3 } });
const imagesIn = (content: Content) =>
  content.flatMap((part) => (part.type === 'image' ? imageMeta(Buffer.from(part.base64, 'base64')) : []));

test.each<[string, () => Sharp, object]>([
  ['a wide PNG', () => wide().png(), { type: 'png', width: 2000, height: 10 }],
  ['a wide WebP', () => wide().webp(), { type: 'png', width: 2000 }],
  ['a wide GIF', () => wide().gif(), { type: 'png', width: 2000 }],
  ['a photo on its side', () => wide().jpeg().withMetadata({ orientation: 6 }), { type: 'jpg', height: 2000 }],
  ['a PNG of too many bytes', () => noise().png({ compressionLevel: 0 }), { type: 'jpg', width: 1200 }],
])('%s is scaled to fit', async (_, picture, scaled) => {
  const content = await withImagesScaled([asImage(await picture().toBuffer())!]);
  expect(imagesIn(content)).toMatchObject([scaled]);
  expect(textOf(content)).toMatch(/^\[The image is \d+x\d+ pixels, and is shown at/);
});

test('a small image is left as it is, and a large one that is damaged is refused', async () => {
  const small = [asImage(PIXEL)!];
  expect(await withImagesScaled(small)).toEqual(small);
  const damaged = asImage((await wide().png().toBuffer()).subarray(0, 60))!;
  await expect(withImagesScaled([damaged])).rejects.toThrow('could not be scaled');
});

test("an MCP server's large image is scaled, and its damaged one costs only itself", async () => {
  const images = [await wide().png().toBuffer(), PIXEL.subarray(0, 10)];
  const blocks = images.map((bytes) => ({ type: 'image', data: bytes.toString('base64') }));
  const content = await withUsableImages(contentOfResult({ content: blocks }, 1000));
  expect(imagesIn(content)).toMatchObject([{ width: 2000 }]);
  expect(textOf(content)).toContain('The image is damaged.');
});

test('attachments are found as people write them, and a large image among them is scaled', async () => {
  const cwd = scratch({ 'Shot 1\u202fPM.png': await wide().png().toBuffer(), 'app.ts': 'code', 'b c': 'note' });
  const context = { cwd, userHome: cwd, env: {} };
  const names = mentionsIn(`@Shot\\ 1\\ PM.png, @app.ts:2. @'~/b c' @file://${cwd}/b%20c`, context);
  const content = await readAttachments(names, context);
  expect(imagesIn(content)).toMatchObject([{ width: 2000 }]);
  expect(textOf(content)).toMatch(/4000x20[^]*code[^]*note[^]*note/);
  await expect(readAttachments(['ap.ts'], context)).rejects.toThrow(/does not exist\. Did you mean app\.ts\?$/);
});
