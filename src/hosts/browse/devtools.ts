import type { Readable, Writable } from 'node:stream';
import * as z from 'zod';
import { deferred } from '../../core/deferred.ts';
import { toolFailure, type MycoError } from '../../core/errors.ts';
import { LineSplitter } from '../../core/ndjson.ts';

const MAX_MESSAGE_BYTES = 200_000_000;

const messageSchema = z.object({
  id: z.number().optional(),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).optional(),
  method: z.string().optional(),
  params: z.unknown().optional(),
});
type Message = z.infer<typeof messageSchema>;

/** A client of Chromium's DevTools protocol for one tab, over a pair of pipes. Each message ends in a NUL. */
export class DevTools {
  readonly #failure = deferred<never>();
  /** Rejects once the browser has died or cannot be used. */
  readonly broken = this.#failure.promise;
  readonly #answers = new Map<number, (message: Message) => void>();
  readonly #listeners = new Map<string, (params: unknown) => void>();
  readonly #commands: Writable;
  readonly #splitter = new LineSplitter(0);
  #sessionId: string | undefined;
  #lastId = 0;

  constructor(commands: Writable, messages: Readable, death: Promise<MycoError>) {
    void death.then(this.#failure.reject);
    // A broken pipe means that Chromium has died, and `death` says why.
    this.#commands = commands.on('error', () => undefined);
    messages.on('error', () => undefined).on('data', (chunk: Buffer) => this.#receive(chunk));
    this.on('Inspector.targetCrashed', z.unknown(), () =>
      this.#failure.reject(toolFailure('The page crashed Chromium. Try it without `scripts`.')),
    );
  }

  /** Attaches to a tab, to which all later commands go. */
  async attach(targetId: string): Promise<void> {
    const attached = z.object({ sessionId: z.string() });
    this.#sessionId = (await this.call('Target.attachToTarget', { targetId, flatten: true }, attached)).sessionId;
  }

  async call<Result>(method: string, params: object, schema: z.ZodType<Result>): Promise<Result> {
    const id = ++this.#lastId;
    const answer = new Promise<Message>((resolve) => this.#answers.set(id, resolve));
    this.#commands.write(`${JSON.stringify({ id, method, params, sessionId: this.#sessionId })}\0`);
    const { result, error } = await Promise.race([answer, this.broken]).finally(() => this.#answers.delete(id));
    if (error) throw toolFailure(`Chromium refused ${method}: ${error.message}. Try again.`);
    return schema.parse(result);
  }

  async send(method: string, params: object = {}): Promise<void> {
    await this.call(method, params, z.unknown());
  }

  on<Params>(method: string, schema: z.ZodType<Params>, listener: (params: Params) => void): void {
    this.#listeners.set(method, (params) => listener(schema.parse(params)));
  }

  #receive(chunk: Buffer): void {
    for (const bytes of this.#splitter.push(chunk)) {
      const message = messageSchema.parse(JSON.parse(bytes.toString()));
      if (message.id === undefined) this.#listeners.get(message.method ?? '')?.(message.params);
      else this.#answers.get(message.id)?.(message);
    }
    if (this.#splitter.pendingBytes > MAX_MESSAGE_BYTES)
      this.#failure.reject(toolFailure('The page is too large for Chromium to describe. Try it with lynx.'));
  }
}
