interface Advice {
  /** What the user can do, with no full stop. */
  fix?: string;
  /** Whether the request will keep failing until the user acts. */
  isLasting?: boolean;
  /** Whether the server may have got the request. */
  mayHaveArrived?: boolean;
}

/** A request that got no answer. The message gives the reason and then the fix, and never holds a password. */
export class ConnectionError extends Error {
  constructor(
    readonly reason: string,
    readonly advice: Advice = {},
  ) {
    super(advice.fix ? `${reason}. ${advice.fix}` : reason);
  }
}
