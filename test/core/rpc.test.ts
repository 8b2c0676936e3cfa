import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { MycoError } from '../../src/core/errors.ts';
import { LineSplitter, createFrameLink } from '../../src/core/ndjson.ts';
import { client, serve, type Api } from '../../src/core/rpc.ts';

const contract = { echo: { params: z.string(), result: z.string() } };

function connected(api: Api<typeof contract>) {
  const [there, back] = [new PassThrough(), new PassThrough()];
  const far = createFrameLink(there, back, serve(contract, api));
  const near = createFrameLink(back, there, serve({}, {}));
  return { far, near, there, remote: client(contract, near.peer.call) };
}

test('a MycoError crosses a link whole', async () => {
  const sent = new MycoError('RateLimited', 'Slow down.', { hint: 'Wait.', output: 'details' });
  const { remote } = connected({ echo: () => Promise.reject(sent) });
  const received = await remote.echo('').catch((error: unknown) => error);
  expect(received).toBeInstanceOf(MycoError);
  expect((received as MycoError).toJSON()).toEqual(sent.toJSON());
});

test('any other error arrives as Internal', async () => {
  const { remote } = connected({ echo: () => Promise.reject(new TypeError('oops')) });
  await expect(remote.echo('')).rejects.toMatchObject({ code: 'Internal', message: 'oops' });
});

test('calls are pipelined, and a cancelled one still gets its answer', async () => {
  const { remote } = connected({
    echo: async (word, signal) => (word === 'slow' ? once(signal!, 'abort').then(() => 'stopped') : word),
  });
  const stop = new AbortController();
  const slow = remote.echo('slow', stop.signal);
  expect(await remote.echo('quick')).toBe('quick');
  stop.abort();
  expect(await slow).toBe('stopped');
});

test('what does not fit the contract is refused', async () => {
  const { near } = connected({ echo: async (word) => word });
  await expect(near.peer.call('echo', 7)).rejects.toThrow('malformed');
  await expect(near.peer.call('toString', '')).rejects.toThrow('no method');
});

test('a frame that cannot be read ends the link', async () => {
  const { far, there } = connected({ echo: async (word) => word });
  there.write('not json\n');
  expect(await far.ended).toContain('could not be read');
});

test('lines are the same however the bytes are cut', () => {
  const lines = fc.array(fc.string({ unit: 'grapheme' }).filter((line) => !line.includes('\n')));
  const property = fc.property(lines, fc.integer({ min: 1, max: 9 }), (sent, size) => {
    const bytes = Buffer.from(sent.map((line) => `${line}\n`).join(''));
    const splitter = new LineSplitter();
    const received = [];
    for (let at = 0; at < bytes.length; at += size) received.push(...splitter.push(bytes.subarray(at, at + size)));
    expect(received.map(String)).toEqual(sent);
  });
  fc.assert(property, { seed: 1 });
});
