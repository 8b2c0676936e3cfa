import type { z } from 'zod';

/** An HTTP error, before a protocol has wrapped it in its own body. */
export class Rejection extends Error {
  readonly status: number;
  readonly code: string | undefined;

  constructor(message: string, { status = 400, code }: { status?: number; code?: string } = {}) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** How a service words the two commonest mistakes of shape. */
export interface FieldWording {
  missing(path: string): Rejection;
  unknown(path: string): Rejection;
}

export function parseOrReject<T>(schema: z.ZodType<T>, body: unknown, wording: FieldWording): T {
  const parsed = schema.safeParse(body, { reportInput: true });
  if (parsed.success) return parsed.data;
  const issue = parsed.error.issues[0]!;
  if (issue.code === 'unrecognized_keys') throw wording.unknown([...issue.path, issue.keys[0]].join('.'));
  const path = issue.path.join('.');
  throw issue.input === undefined ? wording.missing(path) : new Rejection(`${path}: ${issue.message}`);
}
