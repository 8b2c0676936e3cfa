import { MycoError } from '../core/errors.ts';

/** The outcome of one check of `myco doctor`. */
export interface Diagnosis {
  /**
   * `node`, `git`, `config`, `keys`, `sandbox`, `set-up`, `agent NAME`, `mcp NAME`, `host NAME` or
   * `agent NAME on HOST`; with `--live`, also `live` and `server`.
   */
  name: string;
  /** `warning` means that myco works, but some feature does not. */
  status: 'ok' | 'warning' | 'failed';
  message: string;
  /** How to fix the problem. */
  fix: string | null;
}

export type CheckResult = Omit<Diagnosis, 'name'>;

/** Runs a check. One that throws has failed, and the error's hint is its fix. */
export async function runCheck(name: string, check: () => Promise<CheckResult>): Promise<Diagnosis> {
  try {
    return { name, ...(await check()) };
  } catch (thrown) {
    const { message, hint } = MycoError.from(thrown);
    return { name, status: 'failed', message, fix: hint };
  }
}

export function ok(message: string): CheckResult {
  return { status: 'ok', message, fix: null };
}
