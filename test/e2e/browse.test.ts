import { expect, test } from 'vitest';
import { browseTool as tool } from '../../src/tools/browse.ts';
import { startSshd } from '../support/host.ts';
import { needs } from '../support/processes.ts';
import { plan, Project } from '../support/project.ts';
import { call, calls, does, says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { startSite } from '../support/site.ts';

const browse = (input: object) => call('browse', input);
const PLAN = plan('true', '- [ ] a: Read');

test('the spec of the tool is small', () => {
  expect(Buffer.byteLength(JSON.stringify(tool.spec()))).toBeLessThan(600);
});

test('an agent searches the web, and follows a result from another host', async (context) => {
  needs('lynx', context);
  const sshd = await startSshd(context);
  const site = await startSite({ '/search': '<a href="/found">A result</a>', '/found': '<p>The answer.' });
  const project = await Project.create({
    config: `[browse]\nsearch_url = "${site.url}/search?q=%s"`,
    script: {
      '/': [
        calls(browse({ query: "c++ & $' é" }), browse({})),
        ({ results }) => calls(browse({ url: /^1\. (.*)/m.exec(results[0]!.text)![1], host: 'far' })),
        says('Found.'),
      ],
    },
  });
  writeFiles(project.out, { '.ssh/config': sshd.entry('far') });
  expect((await project.prompt()).code).toBe(0);
  expect(new URL(site.requests[0]!.url!, site.url).searchParams.get('q')).toBe("c++ & $' é");
  expect(project.requests('/').flatMap(({ results }) => results)).toMatchObject([
    { text: expect.stringContaining('[1]A result'), isError: false },
    { text: expect.stringContaining('give either `url` or `query`'), isError: true },
    { text: `${site.url}/found\n\nThe answer.`, isError: false },
  ]);
});

test('a confined worker reads a page with each backend, and sees a screenshot', async (context) => {
  for (const program of ['bwrap', 'lynx', 'chromium']) needs(program, context);
  const { url } = await startSite({ '/': '<p>Written.</p><script>document.body.append("Drawn.")</script>' });
  const project = await Project.create({
    sandbox: 'mode = "on"',
    config: '[browse]\ntimeout_seconds = 80',
    plan: PLAN,
    script: { '/a': [calls(browse({ url }), browse({ url, screenshot: true })), does('touch a.txt')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  const { results, images } = await project.request('/a', 1);
  expect(results.map(({ text }) => text)).toEqual([`${url}/\n\nWritten.`, `${url}/\n\nWritten.\nDrawn.`]);
  expect(images).toBe(1);
});

test('with no network in the sandbox, the model and the user are told the setting', async (context) => {
  needs('bwrap', context);
  const { url, requests } = await startSite({ '/': '<p>Hello.' });
  const project = await Project.create({
    sandbox: 'network = false',
    plan: PLAN,
    script: { '/a': [calls(browse({ url }), browse({ url, scripts: true })), does('touch a.txt')] },
  });
  const { stderr } = await project.orchestrate();
  const denial = { text: expect.stringContaining('`sandbox.network = true` would allow it'), isError: true };
  expect((await project.request('/a', 1)).results).toMatchObject([denial, denial]);
  expect(stderr.match(/sandbox\.network = true/g)).toHaveLength(1);
  expect(requests).toEqual([]);
});
