import { imageMeta } from 'image-meta';
import { hasLoneSurrogate } from '../json.ts';
import { Rejection } from '../rejection.ts';
import type { ClaudeModel } from './models.ts';
import { blocksIn, turnsOf, type Block, type ImageBlock, type MessagesRequest, type Turn } from './request.ts';

const MAX_CACHE_MARKERS = 4;
const MAX_IMAGE_BASE64_BYTES = 10 * 1024 * 1024;

/** The rules for a conversation, apart from its thinking. */
export function checkContent(request: MessagesRequest, model: ClaudeModel): void {
  const blocks = blocksIn(request);
  checkText(request, blocks);
  checkToolPairing(turnsOf(request));
  checkErrorResults(blocks);
  checkImages(blocks, model);
  checkCacheMarkers(request, blocks);
}

function checkText(request: MessagesRequest, blocks: Block[]): void {
  if (hasLoneSurrogate(request))
    throw new Rejection('The request body is not valid JSON: unpaired surrogate in string');
  for (const [index, { role, content }] of request.messages.entries()) {
    const isFinalAssistant = role === 'assistant' && index === request.messages.length - 1;
    if (content.length === 0 && !isFinalAssistant) {
      throw new Rejection(`messages.${index}: all messages must have non-empty content`);
    }
  }
  if (blocks.some((block) => block.type === 'text' && block.text.trim() === '')) {
    throw new Rejection('text content blocks must contain non-whitespace text');
  }
}

function checkToolPairing(turns: Turn[]): void {
  const callIds = turns.flatMap(callIdsOf);
  if (new Set(callIds).size < callIds.length) throw new Rejection('messages: `tool_use` ids must be unique');

  for (const [index, turn] of turns.entries()) {
    const asked = callIdsOf(turns[index - 1]);
    const answered = resultIdsOf(turn.blocks);
    const orphan = answered.find((id) => !asked.includes(id));
    if (orphan)
      throw new Rejection(`${turn.path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${orphan}`);
    if (new Set(answered).size < answered.length) {
      throw new Rejection(`${turn.path}: each tool_use must have a single result`);
    }
  }
  for (const [index, turn] of turns.entries()) {
    const answered = leadingResultIds(turns[index + 1]);
    const unanswered = callIdsOf(turn).filter((id) => !answered.includes(id));
    if (unanswered.length > 0) {
      throw new Rejection(
        `${turn.path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${unanswered.join(', ')}`,
      );
    }
  }
}

function callIdsOf(turn: Turn | undefined): string[] {
  return (turn?.blocks ?? []).filter((block) => block.type === 'tool_use').map((block) => block.id);
}

function resultIdsOf(blocks: Block[]): string[] {
  return blocks.filter((block) => block.type === 'tool_result').map((block) => block.tool_use_id);
}

/** A result that comes after any other kind of block does not count as an answer. */
function leadingResultIds(turn: Turn | undefined): string[] {
  const blocks = turn?.blocks ?? [];
  const end = blocks.findIndex((block) => block.type !== 'tool_result');
  return resultIdsOf(end === -1 ? blocks : blocks.slice(0, end));
}

function checkErrorResults(blocks: Block[]): void {
  for (const block of blocks) {
    if (block.type !== 'tool_result' || !block.is_error) continue;
    if (block.content.length === 0) throw new Rejection('tool_result: content cannot be empty if `is_error` is true');
    if (block.content.some((part) => part.type !== 'text')) {
      throw new Rejection('tool_result: all content must be type `text` if `is_error` is true');
    }
  }
}

function checkImages(blocks: Block[], model: ClaudeModel): void {
  const images = blocks.filter((block) => block.type === 'image');
  const maxImages = model.window > 200_000 ? 600 : 100;
  if (images.length > maxImages) throw new Rejection(`too many images: ${images.length} > ${maxImages}`);
  const maxSide = images.length > 20 ? 2000 : 8000;
  for (const { source } of images) {
    if (source.data.length > MAX_IMAGE_BASE64_BYTES) throw new Rejection('image exceeds 10 MB maximum');
    const { mediaType, longestSide } = measure(source);
    if (mediaType !== source.media_type)
      throw new Rejection(`image does not match the media type ${source.media_type}`);
    if (longestSide > maxSide) throw new Rejection(`image dimensions exceed max allowed size: ${maxSide} pixels`);
  }
}

function measure({ data }: ImageBlock['source']): { mediaType: string; longestSide: number } {
  try {
    const { type, width, height } = imageMeta(Buffer.from(data, 'base64'));
    return { mediaType: `image/${type === 'jpg' ? 'jpeg' : type}`, longestSide: Math.max(width, height) };
  } catch {
    throw new Rejection('Could not process image');
  }
}

function checkCacheMarkers(request: MessagesRequest, blocks: Block[]): void {
  // The request's own marker stands for one on the last block, so it comes last.
  const lifetimes = [...request.tools, ...blocks, request].flatMap((holder) =>
    'cache_control' in holder && holder.cache_control ? [holder.cache_control.ttl ?? '5m'] : [],
  );
  if (lifetimes.length > MAX_CACHE_MARKERS) {
    throw new Rejection(
      `A maximum of ${MAX_CACHE_MARKERS} blocks with cache_control may be provided. Found ${lifetimes.length}.`,
    );
  }
  if (lifetimes.some((ttl, index) => ttl === '1h' && lifetimes[index - 1] === '5m')) {
    throw new Rejection("a ttl='1h' cache_control block must not come after a ttl='5m' one");
  }
}
