import { newId } from '../answer.ts';
import { isJsonObject } from '../json.ts';
import type { OpenAiModel } from '../openai/models.ts';
import { Rejection } from '../rejection.ts';
import { seal, unseal } from '../seal.ts';
import { isFromModel, type Item, type ResponsesRequest } from './request.ts';

export function encryptReasoning(id: string): string {
  return seal({ reasoning: id });
}

/** The id of an item that follows reasoning ends in the reasoning's id, so the link needs no storage. */
export function newItemId(prefix: 'msg' | 'fc', reasoningId: string | undefined): string {
  return reasoningId ? `${newId(prefix)}_${reasoningId}` : newId(prefix);
}

function reasoningIdBehind(item: Item): string | undefined {
  return item.id?.match(/_(rs_\w+)$/)?.[1];
}

export function checkReasoning({ input, store }: ResponsesRequest, model: OpenAiModel): void {
  let latestReasoningId: string | undefined;
  for (const [index, item] of input.entries()) {
    if (item.type === 'reasoning') {
      latestReasoningId = identify(item, store !== false);
      checkFollower(latestReasoningId, input[index + 1]);
      continue;
    }
    const required = reasoningIdBehind(item);
    if (required && required !== latestReasoningId && !model.isGrok) {
      throw new Rejection(
        `Item '${item.id}' of type '${item.type}' was provided without its required 'reasoning' item: '${required}'.`,
      );
    }
  }
}

/** The id that a replayed reasoning item was issued under. */
function identify(item: Extract<Item, { type: 'reasoning' }>, isStored: boolean): string {
  const { id, encrypted_content = item.signature } = item;
  if (typeof encrypted_content !== 'string') {
    if (id && isStored) return id;
    throw new Rejection(`Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`, {
      status: 404,
    });
  }
  const claims = unseal(encrypted_content);
  const issuedAs = isJsonObject(claims) ? claims.reasoning : undefined;
  if (typeof issuedAs === 'string' && issuedAs === (id ?? issuedAs)) return issuedAs;
  throw new Rejection(`The encrypted content for item '${id}' could not be verified.`, {
    code: 'invalid_encrypted_content',
  });
}

function checkFollower(reasoningId: string, next: Item | undefined): void {
  // An item replayed without its id cannot be told from the original, so it passes.
  const belongs = next && isFromModel(next) && (!next.id || reasoningIdBehind(next) === reasoningId);
  if (!belongs) {
    throw new Rejection(`Item '${reasoningId}' of type 'reasoning' was provided without its required following item.`);
  }
}
