/* What a request gives up when its provider refuses it for something that it can do without. */
import { getOrCreate } from '../core/maps.ts';
import { hasImages, withImagesAs } from '../core/messages.ts';
import type { ProviderError } from './adapters/failures.ts';
import { supports } from './adapters/wire.ts';
import type { Feature, Model, ModelRequest } from './model.ts';

/** With a lower output limit than this, replies would keep being cut off, so the credit counts as spent. */
const LEAST_USEFUL_OUTPUT_TOKENS = 4096;
/** The share of the affordable output tokens to ask for, since other agents draw on the same balance in the meantime. */
const SHARE_OF_AFFORDABLE = 0.9;

const UNSEEN_IMAGE = '[An image is left out: you cannot see images. Work from text, and say so if the task needs one.]';

/** The request features that each model's provider has refused. Each thread learns them anew, since a refusal is free. */
const learned = new Map<string, Set<Feature>>();

export interface Reduction {
  maxOutputTokens?: number;
  /** What the user is told, if they would notice the difference. */
  warning?: string;
}

/** What to give up so that a refused request is worth sending again. Undefined if there is nothing more. */
export function reduceRequest(asked: Model, request: ModelRequest, error: ProviderError): Reduction | undefined {
  const { lacks, affordableTokens = 0 } = error;
  const maxOutputTokens = Math.floor(affordableTokens * SHARE_OF_AFFORDABLE);
  if (maxOutputTokens >= LEAST_USEFUL_OUTPUT_TOKENS && affordableTokens < (asked.maxOutputTokens ?? Infinity))
    return { maxOutputTokens, warning: `The credit for ${asked.name} is low, so its replies are kept shorter.` };

  if (!lacks || !supports(asked, lacks) || (lacks === 'images' && !hasImages(request.messages))) return undefined;
  getOrCreate(learned, keyOf(asked), () => new Set()).add(lacks);
  const isNoticed = lacks === 'images' || lacks === 'reasoning summaries';
  return isNoticed ? { warning: `${asked.name} refuses ${lacks}, so its requests go without them.` } : {};
}

export function withKnownLacks(model: Model): Model {
  const more = learned.get(keyOf(model));
  return more ? { ...model, lacks: [...(model.lacks ?? []), ...more] } : model;
}

/** Puts a note in place of each image, for a model that sees none. The transcript keeps them, for a model that does. */
export function withoutUnseenImages(request: ModelRequest, model: Model): ModelRequest {
  if (supports(model, 'images')) return request;
  return { ...request, messages: request.messages.map((message) => withImagesAs(UNSEEN_IMAGE, message)) };
}

function keyOf({ name, provider }: Model): string {
  return `${name} ${provider?.baseUrl}`;
}
