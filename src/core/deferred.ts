export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (error: Error) => void;
}

/** `Promise.withResolvers`, which Node 20 lacks. A rejection that nothing awaits is not reported as unhandled. */
export function deferred<T = void>(): Deferred<T> {
  let settlers!: Omit<Deferred<T>, 'promise'>;
  const promise = new Promise<T>((resolve, reject) => (settlers = { resolve, reject }));
  // oxlint-disable-next-line myco/no-blind-catch -- whoever awaits `promise` still gets the error.
  promise.catch(() => undefined);
  return { promise, ...settlers };
}
