import { Rejection } from '../rejection.ts';

export function overflow(tokens: number, window: number): Rejection {
  return new Rejection(`This model's maximum context length is ${window} tokens, but the messages have ${tokens}.`, {
    code: 'context_length_exceeded',
  });
}
