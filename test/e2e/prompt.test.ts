import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { KEY, Project, PROTOCOLS, until } from '../support/project.ts';
import { bash, call, calls, edit, PIXEL } from '../support/replies.ts';

describe.each(PROTOCOLS)('over %s', (protocol) => {
  test('-p adds stdin to the prompt, uses tools, sees images, and prints only the answer', async () => {
    const look = calls(bash('echo hi > f; cat f'), edit({ command: 'view', path: 'p.png' }));
    const project = await Project.create({
      protocol,
      files: { 'p.png': PIXEL },
      script: { '/': [{ text: 'Looking.', ...look }, { text: 'The answer.' }] },
    });
    const { code, stdout } = await project.run(['-p', 'Explain:', '--effort', 'low'], { stdin: 'piped text\n' });
    expect([code, stdout, project.read('f')]).toEqual([0, 'The answer.\n', 'hi\n']);
    const [first, second] = project.requests('/');
    expect(first?.text).toBe('Explain:\n\npiped text\n');
    expect(JSON.stringify(first?.body)).toMatch(/effort":"low"/);
    expect([second?.results[0]?.text, second?.images]).toEqual(['hi', 1]);
  });

  test('a call that was cut off, or lost with its stream, is never run', async () => {
    const write = calls(
      bash('touch early'),
      edit({ command: 'create', path: 'f', file_text: 'a long file '.repeat(20) }),
    );
    const project = await Project.create({
      protocol,
      script: {
        '/': [
          { ...write, fault: 'eof' },
          { ...write, stop: 'length' },
          { text: 'One ', stop: 'length' },
          { text: 'answer.' },
        ],
      },
    });
    const { result } = await project.prompt();
    expect([result.text, project.has('f'), project.has('early')]).toEqual(['One answer.', false, false]);
    expect(project.requests('/')[2]?.news).toContain('Not run');
  });
});

test('calls run at once, edits in order and before what follows, and each gets one result', async () => {
  const project = await Project.create({
    script: {
      '/': [
        calls(
          bash(`${until('second')}; echo first`),
          edit({ command: 'create', path: 'f', file_text: 'one' }),
          edit({ command: 'str_replace', path: 'f', old_str: 'one', new_str: 'two', view_range: null }),
          bash('cat f; touch "$OUT/second"'),
          call('nonsense'),
          call('bash', { run: 'ls' }),
          { ...bash(''), rawArguments: '{"command":' },
          edit({ command: 'insert', path: 'f' }),
          edit({ command: 'view', path: 'f/g' }),
          bash('exit 7'),
        ),
        { text: 'Done.' },
      ],
    },
  });
  await project.prompt();
  const expected = [
    /^first$/,
    /^Wrote/,
    /^Edited/,
    /^two$/,
    /Unknown tool/,
    /Invalid arguments: command/,
    /not valid JSON/,
    /insert_line/,
    /not a directory|does not exist/,
    /Exit code 7/,
  ];
  expect(project.requests('/')[1]?.results).toMatchObject(
    expected.map((text, index) => ({ text: expect.stringMatching(text), isError: index > 3 })),
  );
});

test('overwriting a file that changed since the agent saw it is refused', async () => {
  const change = calls(edit({ command: 'str_replace', path: 'f', old_str: 'a', new_str: 'b' }));
  const overwrite = calls(edit({ command: 'create', path: 'f', file_text: 'b\nz\nc\n' }));
  const view = calls(edit({ command: 'view', path: './f' }));
  const project = await Project.create({
    files: { f: 'a\n' },
    script: { '/': [view, calls(bash('echo z >> f')), change, overwrite, view, overwrite, { text: 'Done.' }] },
  });
  await project.prompt();
  expect(project.requests('/')[4]?.news).toContain('changed since you last saw it');
  expect(project.read('f')).toBe('b\nz\nc\n');
});

test('huge output leaves the next request small', async () => {
  const huge = calls(bash('seq 1 2000000'), bash(`head -c 5000000 /dev/zero | tr '\\0' x`));
  const project = await Project.create({
    server: { maxBodyBytes: 200_000 },
    script: { '/': [huge, { text: 'Done.' }] },
  });
  expect((await project.prompt()).code).toBe(0);
  expect(project.requests('/')[1]?.results[0]?.text).toMatch(/^1\n[^]*truncated[^]*\n2000000$/);
});

test('with no model chosen, it picks by the key and says so', async () => {
  const project = await Project.create({ script: { '/': [{ text: 'Hi.' }] } });
  rmSync(join(project.home, 'config.toml'));
  const { stderr } = await project.run(['-p', 'Hi'], {
    env: { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: project.server.url },
  });
  expect(stderr).toContain('Using openai/gpt-6.2-sol, because OPENAI_API_KEY is set');
  expect(project.server.requests).toMatchObject([{ protocol: 'responses', model: 'gpt-6.2-sol' }]);
});

test('a bad key fails once, with the cause and the fix', async () => {
  const project = await Project.create({ provokesRejection: true });
  const { code, stdout, stderr } = await project.run(['-p', 'tree'], { env: { LAB_KEY: 'wrong' } });
  expect([code, stdout, project.server.rejections.length]).toEqual([1, '', 1]);
  expect(stderr).toMatch(
    /^error: lab\/claude-sonnet-5-6 at 127\.0\.0\.1:\d+ answered 401: .*\n {2}Check the key in LAB_KEY\.\n$/,
  );
});
