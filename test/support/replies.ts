import type { Reply, SeenRequest } from './model-server/index.ts';

export type Call = NonNullable<Reply['calls']>[number];
export type Step = Reply | ((request: SeenRequest) => Reply | Promise<Reply>);

/** Each agent's replies, in order, by address. */
export type Script = Record<string, Step[]>;

const CHALLENGE_OF_REPORT = /not accepted yet\. (It is reported done, but|The worker did not report)/;

export const call = (name: string, input: object = {}): Call => ({ name, input });
export const bash = (command: string, more: object = {}): Call => call('bash', { command, ...more });
export const edit = (input: object): Call => call('str_replace_based_edit_tool', input);
export const report = (summary = 'Did it.', status = 'done'): Call => call('report', { status, summary });

export const calls = (...list: Call[]): Reply => ({ calls: list });
/** Runs a command and reports done, in one reply. */
export const does = (command: string, summary?: string): Reply => calls(bash(command), report(summary));
export const never = (): Promise<never> => new Promise(() => undefined);

/**
 * Answers requests from a script. A request that the script has no reply for is rejected, which fails the test. The exception is a
 * challenge of the report, since many workers here have no need to change a file: they stand by their answer.
 */
export function follow(script: Script): (request: SeenRequest) => Reply | Promise<Reply> {
  return (request) => {
    const step = script[request.agent]?.[request.index];
    if (!step && CHALLENGE_OF_REPORT.test(request.news)) return calls(report('It stands.'));
    if (!step) throw new Error(`no reply ${request.index + 1} for ${request.agent}, which sent: ${request.news}`);
    return typeof step === 'function' ? step(request) : step;
  };
}

/** Like `follow`, for a session that is resumed or forked: a request that is sent again gets the same reply again. */
export function byTurn(script: Script): (request: SeenRequest) => Reply | Promise<Reply> {
  return (request) => follow(script)({ ...request, index: request.turn });
}

/** A step that never answers its first request, so that the test can kill the session there. */
export function hangsOnce(reply: Reply): Step {
  let asked = 0;
  return () => (asked++ === 0 ? never() : reply);
}

/** A one-pixel PNG. */
export const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==',
  'base64',
);

export const spawn = (name: string, more: object = {}): Call => call('spawn', { name, task: `Do ${name}.`, ...more });
export const send = (to: string, message: string, more: object = {}): Call => call('send', { to, message, ...more });
export const wait = (more: object = {}): Call => call('wait', more);
export const says = (text: string): Reply => ({ text });

/** A step that is answered only once the test lets it go. */
export function held(reply: Reply): { step: () => Promise<Reply>; release: () => void } {
  let release = (): void => undefined;
  const released = new Promise<void>((resolve) => (release = resolve));
  return { step: () => released.then(() => reply), release };
}
