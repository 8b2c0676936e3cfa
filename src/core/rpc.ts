import * as z from 'zod';
import { onAbort } from './abort.ts';
import { describeIssues, errorInfoSchema, MycoError } from './errors.ts';

/** The one wire format between threads, to hosts and on the control socket. A call with no id expects no answer. */
export const frameSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('call'), id: z.number().optional(), method: z.string(), params: z.unknown().optional() }),
  z.object({ type: z.literal('cancel'), id: z.number() }),
  z.object({ type: z.literal('result'), id: z.number(), value: z.unknown().optional() }),
  z.object({ type: z.literal('error'), id: z.number(), error: errorInfoSchema }),
]);
export type Frame = z.infer<typeof frameSchema>;

export type Call = (method: string, params: unknown, signal?: AbortSignal) => Promise<unknown>;

/**
 * One end of an RPC link. Both ends may have many calls in flight. A cancelled call still gets its answer, so that the caller
 * knows when the work has really stopped.
 */
export class Peer {
  readonly #send: (frame: Frame) => void;
  readonly #handle: Call;
  readonly #outgoing = new Map<number, { resolve(value: unknown): void; reject(error: MycoError): void }>();
  readonly #incoming = new Map<number, AbortController>();
  #lastId = 0;
  #closedBy: MycoError | undefined;

  constructor(send: (frame: Frame) => void, handle: Call) {
    this.#send = (frame) => !this.#closedBy && send(frame);
    this.#handle = handle;
  }

  readonly call: Call = async (method, params, signal) => {
    if (this.#closedBy) throw this.#closedBy;
    const id = ++this.#lastId;
    const answer = new Promise((resolve, reject) => this.#outgoing.set(id, { resolve, reject }));
    this.#send({ type: 'call', id, method, params });
    const unhook = onAbort(signal, () => this.#send({ type: 'cancel', id }));
    try {
      return await answer;
    } finally {
      unhook();
      this.#outgoing.delete(id);
    }
  };

  notify(method: string, params: unknown): void {
    this.#send({ type: 'call', method, params });
  }

  receive(frame: Frame): void {
    if (this.#closedBy) return;
    switch (frame.type) {
      case 'call':
        return void this.#answer(frame);
      case 'cancel':
        return this.#incoming.get(frame.id)?.abort(new MycoError('Cancelled', 'The call was cancelled.'));
      case 'result':
        return this.#outgoing.get(frame.id)?.resolve(frame.value);
      case 'error':
        return this.#outgoing.get(frame.id)?.reject(MycoError.fromJSON(frame.error));
    }
  }

  /** Fails the calls that this end made, and cancels the ones that it is serving. */
  close(reason: MycoError): void {
    this.#closedBy ??= reason;
    for (const call of this.#outgoing.values()) call.reject(this.#closedBy);
    for (const controller of this.#incoming.values()) controller.abort(this.#closedBy);
  }

  async #answer({ id, method, params }: Extract<Frame, { type: 'call' }>): Promise<void> {
    if (id === undefined) {
      await this.#handle(method, params).catch((error: unknown) => this.close(MycoError.from(error)));
      return;
    }
    const controller = new AbortController();
    this.#incoming.set(id, controller);
    try {
      this.#send({ type: 'result', id, value: await this.#handle(method, params, controller.signal) });
    } catch (error) {
      this.#send({ type: 'error', id, error: MycoError.from(error).toJSON() });
    } finally {
      this.#incoming.delete(id);
    }
  }
}

/** The methods that one end of a link serves. Incoming parameters and results are validated against these schemas. */
export type Contract = Record<string, { params: z.ZodType; result: z.ZodType }>;

export type Api<C extends Contract> = {
  [M in keyof C]: (params: z.output<C[M]['params']>, signal?: AbortSignal) => Promise<z.output<C[M]['result']>>;
};

export function serve<C extends Contract>(contract: C, api: Api<C>): Call {
  return async (method, params, signal) => {
    const schema = Object.hasOwn(contract, method) ? contract[method]?.params : undefined;
    if (!schema) throw new MycoError('Internal', `There is no method "${method}".`);
    return api[method as keyof C](validate(schema, params, method) as never, signal);
  };
}

export function client<C extends Contract>(contract: C, call: Call): Api<C> {
  const methods = Object.entries(contract).map(([method, { result }]) => [
    method,
    async (params: unknown, signal?: AbortSignal) => validate(result, await call(method, params, signal), method),
  ]);
  return Object.fromEntries(methods) as Api<C>;
}

function validate(schema: z.ZodType, value: unknown, method: string): unknown {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new MycoError('Internal', `A "${method}" message is malformed: ${describeIssues(parsed.error)}`);
}
