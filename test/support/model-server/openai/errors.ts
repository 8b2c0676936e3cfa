import { Rejection, type FieldWording } from '../rejection.ts';

const DEFAULT_CODES: Record<number, string> = {
  401: 'invalid_api_key',
  429: 'rate_limit_exceeded',
  500: 'server_error',
};

export const SERVER_ERROR = new Rejection('The server had an error while processing your request.', { status: 500 });

export const FIELD_WORDING: FieldWording = {
  missing: (path) => new Rejection(`Missing required parameter: '${path}'.`, { code: 'missing_required_parameter' }),
  unknown: (path) => new Rejection(`Unknown parameter: '${path}'.`, { code: 'unknown_parameter' }),
};

export function errorBody({ status, message, code }: Rejection) {
  const clientType = status === 429 ? 'rate_limit_error' : 'invalid_request_error';
  const type = status >= 500 ? 'server_error' : clientType;
  return { error: { message, type, param: null, code: code ?? DEFAULT_CODES[status] ?? null } };
}
