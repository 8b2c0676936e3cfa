/* How a failure reaches an editor: as a turn's stop reason, or as one of the protocol's errors. */
import { RequestError, type StopReason } from '@agentclientprotocol/sdk';
import { MycoError, type ErrorCode } from '../../src/index.ts';
import { NoKey } from '../../src/internal.ts';
import { explain } from '../output.ts';

export const STOP_REASONS: Partial<Record<ErrorCode, StopReason>> = {
  Cancelled: 'cancelled',
  ModelRefused: 'refusal',
  ReplyIncomplete: 'max_tokens',
  ContextWindowExceeded: 'max_tokens',
  OutOfTurns: 'max_turn_requests',
};

const PROTOCOL_ERRORS: Partial<Record<ErrorCode, () => RequestError>> = {
  AuthenticationFailed: () => RequestError.authRequired(),
  SessionNotFound: () => RequestError.resourceNotFound(),
  UsageInvalid: () => RequestError.invalidParams(),
};

const WHERE_KEYS_GO = "An editor may not have your shell's variables: add the key to `env` in its settings for myco.";

/** The message has the cause and the fix, since an editor may show nothing else. `data` has myco's own code. */
export function asProtocolError(thrown: unknown): RequestError {
  const error = MycoError.from(thrown);
  if (error instanceof NoKey)
    return new RequestError(RequestError.authRequired().code, `${explain(error)}\n  ${WHERE_KEYS_GO}`, error.toJSON());
  const { code } = PROTOCOL_ERRORS[error.code]?.() ?? RequestError.internalError();
  return new RequestError(code, explain(error), error.toJSON());
}
