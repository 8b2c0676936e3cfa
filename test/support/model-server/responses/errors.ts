import type { OpenAiModel } from '../openai/models.ts';
import { Rejection } from '../rejection.ts';

export function overflow(model: OpenAiModel, tokens: number, window: number): Rejection {
  return model.isGrok
    ? new Rejection(`This model's maximum prompt length is ${window} but the request contains ${tokens} tokens.`)
    : new Rejection('Your input exceeds the context window of this model.', { code: 'context_length_exceeded' });
}
