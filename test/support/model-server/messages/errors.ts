import { newId } from '../answer.ts';
import { Rejection } from '../rejection.ts';

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

export function errorBody({ status, message }: Rejection) {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request_error');
  return { type: 'error', error: { type, message }, request_id: newId('req') };
}

export function overflow(tokens: number, window: number): Rejection {
  return new Rejection(`prompt is too long: ${tokens} tokens > ${window} maximum`);
}
