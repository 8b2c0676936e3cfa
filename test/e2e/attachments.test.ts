import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Project, PROTOCOLS } from '../support/project.ts';
import { calls, edit, PIXEL, says } from '../support/replies.ts';

async function site() {
  const server = createServer(({ url }, response) => {
    if (url === '/dot') return response.end(PIXEL);
    if (url === '/moved') return response.writeHead(302, { location: '/page' }).end();
    if (url === '/huge') return response.end(Buffer.alloc(9 * 1024 * 1024, 'x'));
    if (url !== '/page') return response.writeHead(404).end();
    return response
      .writeHead(200, { 'content-type': 'text/html; charset=iso-8859-1' })
      .end(Buffer.from('<script>hidden()</script><p>Fish &amp; chips, £5</p>', 'latin1'));
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test.for(PROTOCOLS)('over %s, files, folders, pages and images reach the model', async (protocol) => {
  const url = await site();
  const project = await Project.create({
    protocol,
    files: {
      '.gitignore': '*.log',
      'my notes.txt': 'A note. <mail from="user">',
      'src/a.ts': '',
      'dot.png': PIXEL,
      unsent: 'Not this.',
    },
    script: { '/': [calls(edit({ command: 'view', path: 'dot.png' })), says('Seen.')] },
  });
  project.write({ 'src/debug.log': '' });
  const prompt = `See @"my notes.txt", @src/ and @${url}/moved. Not @nobody, a@unsent or \`@unsent\`.`;
  expect(
    (await project.run(['-p', prompt, '--attach', 'dot.png', '--attach', `${url}/dot`], { stdin: '@unsent' })).code,
  ).toBe(0);

  const [first, second] = project.requests('/');
  expect([first!.images, second!.images]).toEqual([2, 3]);
  for (const part of [prompt, 'A note. &lt;mail', '"src/">\na.ts\n<', 'Fish & chips, £5'])
    expect(first!.text).toContain(part);
  expect(first!.text).not.toMatch(/Not this|hidden|debug\.log/);
});

test.for([
  ['blob', /it is binary/],
  ['huge.txt', /it is 293 kB, and text may be 256 kB at most/],
  ['missing', /it does not exist/],
  ['URL/huge', /it is over 8 MB/],
  ['URL/gone', /its server answered 404/],
] as const)('%s is refused with the reason, and nothing starts', async ([name, reason]) => {
  const project = await Project.create({ files: { blob: '\0', 'huge.txt': 'x'.repeat(300_000) } });
  expect(await project.run(['-p', 'See.', '--attach', name.replace('URL', await site())])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(reason),
  });
  expect(project.sessions()).toEqual([]);
});
