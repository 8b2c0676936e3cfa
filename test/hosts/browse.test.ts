import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeEach, describe, expect, test } from 'vitest';
import { messageOf } from '../../src/core/errors.ts';
import { textOf } from '../../src/core/messages.ts';
import type { PageRequest } from '../../src/hosts/protocol.ts';
import { startMachines } from '../support/host.ts';
import { needs } from '../support/processes.ts';
import { PIXEL } from '../support/replies.ts';
import { scratch, type Files } from '../support/scratch.ts';
import { answer, startSite, type Route } from '../support/site.ts';

const SECRET = 'the-secret-71c2';
const HTML = { 'content-type': 'text/html' };
const JAPANESE_IN_SHIFT_JIS = Buffer.from('93fa967b8cea', 'hex');

const endless: Route = (response) => {
  const chunk = `<p>More of it.</p><!-- ${'x'.repeat(20_000)} -->`;
  const pour = (): void => {
    if (response.write(chunk)) pour();
  };
  response.writeHead(200, HTML).on('drain', pour);
  pour();
};

/** Chromium writes over its environment, but each of its processes names its profile. */
function commandsNaming(folder: string): string[] {
  const commands = execFileSync('ps', ['-Awwo', 'args='], { encoding: 'utf8', maxBuffer: Infinity });
  return commands.split('\n').filter((command) => command.includes(folder));
}

async function browser(backend: PageRequest['backend'], routes: Record<string, Route>, home: Files = {}, env = {}) {
  const site = await startSite(routes);
  // Longer than the path of a socket may be.
  const temp = join(scratch({ [`${'t'.repeat(110)}/kept`]: '' }), 't'.repeat(110));
  const { api } = startMachines(home, { TMPDIR: temp, ...env }).hostPool.get('local');
  const defaults = { backend, screenshot: false, part: 1, outputBytes: 30_000, timeoutSeconds: 80 };
  /** The page, or the message of the failure. */
  const read = (address: string, more: Partial<PageRequest> = {}, signal?: AbortSignal) =>
    api
      .browse({ ...defaults, url: address.startsWith('/') ? site.url + address : address, ...more }, signal)
      .then(textOf, messageOf);
  const leftovers = () => [
    ...readdirSync(temp).filter((name) => /myco-browse|chromium|lynx/i.test(name)),
    ...commandsNaming(temp),
  ];
  return { ...site, read, leftovers };
}

describe.for(['lynx', 'chromium'] as const)('with %s', (backend) => {
  beforeEach((context) => needs(backend, context));

  test('a page is text with numbered links, of which only those on the web can be followed', async () => {
    const secret = `file://${scratch({ 'secret.txt': SECRET })}/secret.txt`;
    const { url, read, leftovers } = await browser(backend, {
      '/old': answer(302, { location: '/docs/page' }),
      '/docs/page': `<!doctype html><html><head><title>Tea &amp; cake</title></head><body><h1>Grüße, 日本語 😀</h1>
        <p>See <span id="it">the</span> <a href="next?a=%26&amp;b=é">next page</a>, <a href="#end">the end</a>,
        <a href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fsite.invalid%2Fa%3Fb%3D1&amp;rut=0">a result</a> or <a href="${secret}">a file</a>.</p>
        <iframe src="/frame"></iframe><iframe src="${secret}"></iframe><pre>if (a)\n    b();</pre>`,
    });
    const page = await read('/old');
    expect(page.split('\n')[0]).toBe(`${url}/docs/page`);
    expect(page).toMatch(/Tea & cake\n[^]*Grüße, 日本語 😀\n/);
    expect(page).toContain('See the [1]next page, [2]the end, [3]a result or [4]a file.');
    expect(page).toContain('if (a)\n    b();');
    expect(page.split('Links:\n')[1]?.split('\n')).toEqual([
      `1. ${url}/docs/next?a=%26&b=%C3%A9`,
      '2. #end',
      '3. https://site.invalid/a?b=1',
      '4. (not http or https)',
      `5. ${url}/frame`,
      '6. (not http or https)',
    ]);
    expect(page).not.toContain(SECRET);
    expect(leftovers()).toEqual([]);
  });

  test('an HTTP error, binary content and a redirect to a file each say what to do', async () => {
    const { read } = await browser(backend, {
      '/zip': answer(200, { 'content-type': 'application/zip' }, PIXEL),
      '/out': answer(302, { location: `file://${scratch({ 'secret.txt': SECRET })}/secret.txt` }),
    });
    expect(await Promise.all([read('/gone'), read('/zip'), read('/out')])).toEqual([
      expect.stringMatching(/answered HTTP 404\. Check the address[^]*Not here\./),
      expect.stringMatching(/is not text \(application\/zip\)\. Download it/),
      expect.stringMatching(/^Only http and https/),
    ]);
  });

  test('an endless response is cut, and says so', async () => {
    const { read } = await browser(backend, { '/': endless });
    expect(await read('/')).toMatch(/More of it\.[^]*\[The page is too large, and only its start was loaded\.\]$/);
  });

  test('a missing program is named, with the way to install it', async () => {
    const bin = scratch();
    symlinkSync(process.execPath, join(bin, 'node'));
    const { read } = await browser(backend, { '/': '<p>Hello.' }, {}, { PATH: bin });
    expect(await read('/')).toMatch(new RegExp(`is not installed on this host.*apt install ${backend}`));
  });
});

describe('lynx', () => {
  beforeEach((context) => needs('lynx', context));

  test('what is not a web address reaches no program', async () => {
    const folder = scratch({ 'secret.txt': SECRET });
    const { read } = await browser('lynx', {});
    const addresses = [`file://${folder}/secret.txt`, `-cfg=${folder}/secret.txt`, 'data:text/html,hello'];
    for (const said of await Promise.all(addresses.map((address) => read(address))))
      expect(said).toMatch(/^Only http and https/);
  });

  test('a charset is taken from the header, the markup or the bytes, and plain text stays as it is', async () => {
    const meta = '<meta http-equiv="Content-Type" content="text/html; charset=shift_jis"><p>';
    const { read } = await browser('lynx', {
      '/header': answer(200, { 'content-type': 'text/html; charset=Shift_JIS' }, JAPANESE_IN_SHIFT_JIS),
      '/meta': answer(200, HTML, Buffer.concat([Buffer.from(meta), JAPANESE_IN_SHIFT_JIS])),
      '/latin': answer(200, HTML, Buffer.from('<p>café noir', 'latin1')),
      '/unspaced': `<p>a${'日本語😀'.repeat(300)}`,
      '/json': answer(200, { 'content-type': 'application/json', 'content-encoding': 'gzip' }, gzipSync('["<b>é"]')),
    });
    const pages = await Promise.all(['/header', '/meta', '/latin', '/unspaced', '/json'].map((path) => read(path)));
    expect(pages.map((page) => page.split('\n\n')[1])).toEqual([
      '日本語',
      '日本語',
      'café noir',
      `a${'日本語😀'.repeat(300)}`,
      '["<b>é"]',
    ]);
  });

  test("a page's own base and refresh are honoured, and the user's config is not", async () => {
    const home = { '.lynxrc': 'character_set=7 bit approximations (US-ASCII)\n', 'lynx.cfg': 'LISTONLY:TRUE\n' };
    const page = '<base href="/v2/list"><meta http-equiv="refresh" content="0; url=moved"><p><a href="?p=2">Über</a>';
    const env = { LYNX_CFG: join(scratch(home), 'lynx.cfg') };
    const { url, read } = await browser('lynx', { '/': page }, home, env);
    expect(await read('/')).toBe(
      `${url}/\n\n[1]The page redirects here.\n\n[2]Über\n\nLinks:\n1. ${url}/v2/moved\n2. ${url}/v2/list?p=2`,
    );
  });

  test('a long page comes in parts that fit, each with its own links, and nothing is lost', async () => {
    const numbers = Array.from({ length: 90 }, (_, index) => index + 1);
    const page = numbers.map((number) => `<a href="/to/${number}">項目${number}</a>`).join(' ');
    const { url, read } = await browser('lynx', { '/': page });
    const parts = await Promise.all([1, 2, 3, 4].map((part) => read('/', { part, outputBytes: 2200 })));
    expect(parts.pop()).toMatch(/no part 4 .* the last is 3/);
    expect(parts[0]).toContain('[Part 1 of 3. Cut here: `part: 2` reads on.]');
    expect(Math.max(...parts.map((part) => Buffer.byteLength(part)))).toBeLessThan(2200);
    const holders = numbers.map((n) =>
      parts.filter((it) => it.includes(`[${n}]項目${n}`) && it.includes(`${n}. ${url}/to/${n}\n`)),
    );
    expect(holders.map(({ length }) => length)).toEqual(numbers.map(() => 1));
  });

  test('a slow page gives what has come, and a silent, circular or closed one says so', async () => {
    const { read, leftovers } = await browser('lynx', {
      '/slow': (response) => void response.writeHead(200, HTML).write('<p>So far.'),
      '/silent': () => undefined,
      '/loop': answer(302, { location: '/loop' }),
      '/closed': (response) => void response.destroy(),
    });
    const short = { timeoutSeconds: 5 };
    expect(await Promise.all([read('/slow', short), read('/silent', short), read('/loop'), read('/closed')])).toEqual([
      expect.stringMatching(/So far\.\n\n\[The page was still loading/),
      expect.stringMatching(/within 5 s.*browse\.timeout_seconds/),
      expect.stringContaining('redirects more than 10 times'),
      expect.stringContaining('could not be loaded: other side closed'),
    ]);
    expect(leftovers()).toEqual([]);
  });
});

describe('Chromium', () => {
  beforeEach((context) => needs('chromium', context));

  test('scripts run, past a dialog and on to another page, and reach no file', async () => {
    const secret = `file://${scratch({ 'secret.txt': SECRET })}/secret.txt`;
    const { url, read } = await browser('chromium', {
      '/': '<script>alert("Hello"); location = "/app"</script>',
      '/app': `<label>Name <input value="Ada"></label><input type="checkbox" aria-label="Agree" checked><script>
        const show = (address) => fetch(address).then((it) => it.text()).catch(() => 'Refused. ').then((it) => document.body.append(it));
        show('${secret}').then(() => show('/data')).then(() => (location = '${secret}'));</script>`,
      '/data': 'Fetched.',
    });
    expect(await read('/')).toBe(
      `${url}/app\n\nName \ntextbox "Name": Ada\ncheckbox "Agree" (checked)\nRefused. Fetched.`,
    );
  });

  test('neither a timeout nor a cancel leaves a process or a profile', async () => {
    const { read, leftovers, server } = await browser('chromium', { '/': '<script>for (;;);</script>' });
    const controller = new AbortController();
    const cancelled = read('/', {}, controller.signal);
    await once(server, 'request');
    expect(leftovers().length).toBeGreaterThan(2);
    controller.abort();
    await cancelled;
    await expect.poll(leftovers).toEqual([]);

    expect(await read('/', { timeoutSeconds: 3 })).toMatch(/within 3 s.*browse\.timeout_seconds/);
    expect(leftovers()).toEqual([]);
  });
});
